//! Expands the templates of a `.cases` file. A line is one or more MIR instructions, with `; `
//! between them.
//!
//! | Notation | Meaning |
//! |---|---|
//! | `let ~NAME = TEXT` | Defines `~NAME` for later lines. |
//! | `{A,B}` | A case for each choice, whatever the other choices. |
//! | `[A\|B]` | A case for each choice, the same in every such group of the line. |
//! | `<0..3*64+0..9>` | A sum of random multiples, drawn afresh for several cases. |

use fastrand::Rng;

const DRAWS: usize = 4;

pub fn expand(templates: &str, random: &mut Rng) -> Vec<String> {
    let mut definitions: Vec<(&str, String)> = Vec::new();
    let mut cases = Vec::new();
    for line in templates.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let substitute = |text: &str| {
            definitions.iter().fold(text.to_owned(), |text, (name, body)| text.replace(name, body))
        };
        if let Some((name, body)) = line.strip_prefix("let ").and_then(|it| it.split_once(" = ")) {
            definitions.push((name, substitute(body)));
            definitions.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
            continue;
        }
        for case in in_step(&substitute(line)).iter().flat_map(|line| product(line)) {
            let draws = if case.contains('<') { DRAWS } else { 1 };
            cases.extend((0..draws).map(|_| replace(&case, '<', '>', |sum| draw(sum, random))));
        }
    }
    cases
}

/// The text before, inside and after the first pair of brackets.
fn group(text: &str, open: char, close: char) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once(open)?;
    let (inside, after) = rest.split_once(close)?;
    Some((before, inside, after))
}

fn replace(mut text: &str, open: char, close: char, mut by: impl FnMut(&str) -> String) -> String {
    let mut result = String::new();
    while let Some((before, inside, after)) = group(text, open, close) {
        result += &(before.to_owned() + &by(inside));
        text = after;
    }
    result + text
}

fn in_step(line: &str) -> Vec<String> {
    let count = group(line, '[', ']').map_or(1, |(_, inside, _)| inside.split('|').count());
    let choose = |inside: &str, index| inside.split('|').nth(index).expect(line).to_owned();
    (0..count).map(|index| replace(line, '[', ']', |inside| choose(inside, index))).collect()
}

fn product(line: &str) -> Vec<String> {
    let Some((before, inside, after)) = group(line, '{', '}') else { return vec![line.into()] };
    inside.split(',').flat_map(|choice| product(&format!("{before}{choice}{after}"))).collect()
}

fn draw(sum: &str, random: &mut Rng) -> String {
    let number = |text: &str| text.parse::<i64>().expect(sum);
    let terms = sum.split('+').map(|term| {
        let (range, step) = term.split_once('*').unwrap_or((term, "1"));
        let (low, high) = range.split_once("..").unwrap_or((range, range));
        random.i64(number(low)..=number(high)) * number(step)
    });
    terms.sum::<i64>().to_string()
}
