//! What a campaign prints: the values that were not right, and a table of all of them.

use super::{Build, Check, Compiler, Outcome, Place, Program, Score, Tally, name};
use crate::Debugger;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// One check of one executable.
pub struct Verdict {
    pub check: Check,
    pub program: Program,
    pub build: Build,
    pub debugger: Debugger,
    pub executable: PathBuf,
    pub tally: Tally,
}

/// What to list beside wrong and unreadable values.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Listing {
    /// Also list the places that stock shows and mirpipe does not
    #[arg(long)]
    pub lost: bool,
    /// Also list every place that is mostly absent, and who shows it
    #[arg(long)]
    pub absent: bool,
}

impl Verdict {
    pub fn title(&self) -> String {
        format!("{} {} {} {}", name(self.check), self.program.name, self.build, name(self.debugger))
    }

    /// A line for each place that `listing` asks for. `peers` are other compilers' verdicts.
    pub fn list(&self, peers: &[&Verdict], listing: Listing) -> String {
        let line = |(place, score)| {
            let (kind, remark) = classify(place, score, peers, listing)?;
            Some(format!("  {kind:10} {place} {score}{remark}\n"))
        };
        let mut lines: Vec<_> = self.tally.places.iter().filter_map(line).collect();
        if lines.is_empty() {
            return String::new();
        }
        lines.sort();
        let (source, executable) = (self.program.source.display(), self.executable.display());
        format!("{}: {source} {executable}\n{}", self.title(), lines.concat())
    }
}

fn classify(
    place: &Place,
    score: &Score,
    peers: &[&Verdict],
    listing: Listing,
) -> Option<(&'static str, String)> {
    let theirs =
        || peers.iter().filter_map(|it| Some((it.build.compiler, it.tally.places.get(place)?)));
    let stock = theirs().find(|(compiler, _)| *compiler == Compiler::Stock).map(|it| it.1);
    if score.wrong > 0 {
        let remark = match stock {
            Some(stock) if stock.wrong > 0 => " (also wrong in stock)",
            Some(stock) if stock.right > 0 => " (ours alone: right in stock)",
            Some(_) => " (ours alone: absent in stock)",
            None => "",
        };
        return Some(("wrong", remark.into()));
    }
    let is_shown = |score: &Score| score.share() >= 0.5;
    if listing.lost && !is_shown(score) && stock.is_some_and(|it| is_shown(it) && it.wrong == 0) {
        return Some(("lost", String::new()));
    }
    if matches!(score.worst, Some((Outcome::Unreadable(_), _))) {
        return Some(("unreadable", String::new()));
    }
    let showing =
        theirs().filter(|it| is_shown(it.1)).map(|it| format!(" ({} shows it)", name(it.0)));
    (listing.absent && !is_shown(score)).then(|| ("absent", showing.collect()))
}

/// The totals of `verdicts`, by value and by place.
pub fn table(verdicts: &[Verdict]) -> String {
    let mut rows = BTreeMap::<_, Vec<&Score>>::new();
    for it in verdicts {
        let family = it.program.name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '-');
        let row = rows.entry((it.check, family, it.debugger, &it.build)).or_default();
        row.extend(it.tally.places.values());
    }
    let mut text = "| Check | Programs | Debugger | Build | Values | Right | Wrong | Places | Right | Wrong |\n\
                    |---|---|---|---|--:|--:|--:|--:|--:|--:|\n".to_owned();
    for ((check, family, debugger, build), scores) in rows {
        let sum = |part: fn(&Score) -> usize| scores.iter().map(|it| part(it)).sum::<usize>();
        let (values, places) = (sum(Score::total), scores.len());
        text += &format!(
            "| {} | {family} | {} | {build} | {values} | {:.1}% | {} | {places} | {:.1}% | {} |\n",
            name(check),
            name(debugger),
            100.0 * sum(|it| it.right) as f64 / values as f64,
            sum(|it| it.wrong),
            100.0 * scores.iter().map(|it| it.share()).sum::<f64>() / places as f64,
            sum(|it| usize::from(it.wrong > 0)),
        );
    }
    text
}
