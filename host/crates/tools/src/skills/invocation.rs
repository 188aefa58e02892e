//! `/SKILL words`: a skill's instructions, with the user's words in their places.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// `$1.50` is a price.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$ARGUMENTS(?:\[(\d+)\])?|\$(\d)\b([.,]\d)?").expect("a valid pattern"));

pub fn fill(body: &str, arguments: &str) -> String {
    let words =
        shlex::split(arguments).unwrap_or_else(|| arguments.split_whitespace().map(Into::into).collect());
    // Claude Code counted from 1, and now counts from 0. A file that has `$0` is of the later kind.
    let first = usize::from(!PLACEHOLDER.find_iter(body).any(|found| found.as_str() == "$0"));
    let mut has_all = false;
    let mut filled = PLACEHOLDER
        .replace_all(body, |found: &Captures| {
            let number = |group| found.get(group)?.as_str().parse::<usize>().ok();
            let index = number(1).or_else(|| number(2)?.checked_sub(first));
            match index {
                None if found.get(2).is_none() => {
                    has_all = true;
                    arguments.to_owned()
                }
                _ => index
                    .and_then(|index| words.get(index))
                    .filter(|_| found.get(3).is_none())
                    .map_or(&found[0], |word| word)
                    .into(),
            }
        })
        .into_owned();
    if !has_all && !arguments.is_empty() {
        filled += &format!("\n\nThe user's arguments: {arguments}");
    }
    if body.contains("!`") {
        filled += "\n\nEach !`command` above stands for what it prints. Run those first.";
    }
    filled
}

#[test]
fn the_users_words_go_in_once_and_none_is_lost() {
    assert_eq!(fill("Fix $ARGUMENTS, $ARGUMENTS[1] for $1.50", "$1 'b c'"), "Fix $1 'b c', b c for $1.50");
    assert_eq!(fill("$1 and $3", "a b"), "a and $3\n\nThe user's arguments: a b");
    assert!(fill("$0 then $1", "a b").starts_with("a then b"));
    assert!(fill("Refund $1 if over $0.50", "A17").starts_with("Refund A17 if over $0.50"));
    assert_eq!(fill("Review.", ""), "Review.");
}
