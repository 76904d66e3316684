//! What a campaign prints: the values that were not right, and a table of all of them.

use super::{Build, Check, Compiler, Level, Outcome, Place, Program, Score, Tally, causes, name};
use crate::{Debugger, Result, Target};
use std::cmp::Reverse;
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
    /// Why each mostly absent place is so, once [`Self::find_causes`] has asked.
    pub causes: BTreeMap<Place, String>,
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
    /// Ask `mirpipe explain` for the cause of each absent place, and count them by cause
    #[arg(long)]
    pub why: bool,
}

impl Verdict {
    pub fn title(&self) -> String {
        format!("{} {} {} {}", name(self.check), self.program.name, self.build, name(self.debugger))
    }

    /// The program's name without its seed.
    fn family(&self) -> &str {
        self.program.name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '-')
    }

    /// What it shares with the verdicts on other compilers.
    fn subject(&self) -> (Check, &str, Debugger, Target, Level) {
        (self.check, &self.program.name, self.debugger, self.build.target, self.build.level)
    }

    /// Repeats mirpipe's compile to learn the causes.
    pub fn find_causes(&mut self) -> Result<()> {
        let absent = self.tally.places.iter().filter(|(_, it)| it.wrong == 0 && !is_shown(it));
        self.causes = causes::find(self, absent.map(|it| it.0))?;
        Ok(())
    }

    /// A line for each place that `listing` asks for. `peers` are other compilers' verdicts.
    pub fn list(&self, peers: &[&Verdict], listing: Listing) -> String {
        let line = |(place, score)| {
            let (kind, remark) = classify(place, score, peers, listing)?;
            let cause = self.causes.get(place).map(|it| format!(": {it}")).unwrap_or_default();
            Some(format!("  {kind:10} {place} {score}{remark}{cause}\n"))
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

fn is_shown(score: &Score) -> bool {
    score.share() >= 0.5
}

fn is_shown_rightly(score: &Score) -> bool {
    is_shown(score) && score.wrong == 0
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
    if listing.lost && !is_shown(score) && stock.is_some_and(is_shown_rightly) {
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
        let row = rows.entry((it.check, it.family(), it.debugger, &it.build)).or_default();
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

/// How many places of each of `verdicts` are absent for each cause, and how many of those stock shows.
pub fn table_of_causes(verdicts: &[Verdict]) -> String {
    let stock: BTreeMap<_, _> = (verdicts.iter().filter(|it| it.build.compiler == Compiler::Stock))
        .map(|it| (it.subject(), &it.tally.places))
        .collect();
    let mut rows = BTreeMap::<_, [usize; 2]>::new();
    for it in verdicts {
        for (place, cause) in &it.causes {
            let theirs = stock.get(&it.subject()).and_then(|all| all.get(place));
            let row = rows.entry((it.family(), &it.build, cause)).or_default();
            *row = [row[0] + 1, row[1] + usize::from(theirs.is_some_and(is_shown_rightly))];
        }
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|&((family, build, _), [absent, _])| (family, build, Reverse(absent)));
    let mut text =
        "\n| Programs | Build | Cause | Places | Stock shows |\n|---|---|---|--:|--:|\n".to_owned();
    for ((family, build, cause), [absent, lost]) in rows {
        text += &format!("| {family} | {build} | {cause} | {absent} | {lost} |\n");
    }
    text
}
