//! What a campaign prints: the values that were not right, and a table of all of them.

use std::collections::BTreeMap;

use mirpipe_judge::{Outcome, Tally};

use crate::{Options, Run, Source};

/// A line for each miss in `tally` that the options ask for.
pub fn list(options: &Options, tally: &Tally, stock: &Tally) -> String {
    let mut lines = String::new();
    for miss in &tally.misses {
        // A frame that gdb lacks has no address.
        let in_stock = stock.misses.iter().filter(|other| {
            (&other.function, &other.name) == (&miss.function, &miss.name)
                && (other.pc == miss.pc || other.pc == 0)
        });
        let in_stock: Vec<_> = in_stock.map(|other| &other.outcome).collect();
        let what = match &miss.outcome {
            Outcome::Wrong { shown, truth } => {
                let shared = !options.stock && in_stock.contains(&&miss.outcome);
                format!(
                    "wrong: shows {shown}, is {truth}{}",
                    if shared { " (as in stock)" } else { "" }
                )
            }
            Outcome::Unreadable(why) => format!("unreadable: {why}"),
            Outcome::Absent if options.lost && in_stock.is_empty() => "lost".into(),
            Outcome::Absent if options.absent => "absent".into(),
            Outcome::Absent | Outcome::Right => continue,
        };
        lines += &format!("  {:#x} {}: {} {what}\n", miss.pc, miss.function, miss.name);
    }
    lines
}

pub fn print_table(runs: &[&Run], stock_only: bool) {
    let mut rows: BTreeMap<_, (Tally, Tally)> = BTreeMap::new();
    for run in runs {
        let arguments = if run.source == Source::Csmith { "csmith arguments" } else { "arguments" };
        let parts = [
            ("variables", &run.stock.variables, &run.ours.variables),
            (arguments, &run.stock.arguments, &run.ours.arguments),
        ];
        for (order, (what, stock, ours)) in
            parts.into_iter().enumerate().filter(|(_, part)| part.1.total() > 0)
        {
            let row = rows.entry((run.mode, order, what, run.target)).or_default();
            row.0.add(stock);
            row.1.add(ours);
        }
    }
    println!(
        "| IR | Values | Target | Compiler | Right | Absent | Wrong | Shown right | Over stock's |"
    );
    println!("|---|---|---|---|--:|--:|--:|--:|--:|");
    for ((mode, _, what, target), (stock, ours)) in &rows {
        for (compiler, tally) in
            [("stock", stock), ("mirpipe", ours)].into_iter().take(if stock_only { 1 } else { 2 })
        {
            let Tally { right, absent, wrong, .. } = *tally;
            let share = 100.0 * right as f64 / tally.total() as f64;
            let ratio = right as f64 / stock.right as f64;
            let (mode, target) = (mode.name(), target.name());
            println!(
                "| {mode} | {what} | {target} | {compiler} | {right} | {absent} | {wrong} | {share:.1}% | {ratio:.3} |"
            );
        }
    }
}
