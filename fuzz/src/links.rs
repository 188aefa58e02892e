//! No text hides a link that follows it, passes for a listed address at another host, or imports a file unguarded.

use url::Url;

use host_config::imports;
use host_core::flow::{links, words};

const LINK: &str = "https://last.test/a";
const PAGE: &str = "https://page.test/a/b";

/// A text, a value to look for in it, and a pattern for that value.
pub fn check(input: &[u8]) {
    let Some([text, value, pattern]) = crate::sections(input) else { return };
    let guarded: Vec<_> = imports::mentioned(text).collect();
    assert!(imports::imported(text).iter().all(|name| guarded.contains(name)));

    assert_eq!(links::find(&format!("{text} {LINK}")).last(), Some(LINK));
    for url in links::on_page(text, Url::parse(PAGE).ok().as_ref(), value) {
        let again = links::parse(url.as_str()).expect("it is of the web");
        assert_eq!(again.authority(), url.authority());
        assert!(!links::address(&url).contains('#'));
    }

    if words::stands_whole(value, text) {
        assert!(text.to_ascii_lowercase().contains(&value.to_ascii_lowercase()));
    }
    if value.starts_with(char::is_alphanumeric) && value.is_ascii() {
        assert!(!words::stands_whole(value, &format!("x{value}")));
    }
    // Each pattern is compiled anew, which is slow.
    if !pattern.is_empty() {
        check_lists(pattern, value);
    }
}

fn check_lists(pattern: &str, value: &str) {
    if words::is_listed(pattern, value) && pattern != "*" && !pattern.ends_with("/*") {
        assert_eq!(value.matches(['@', ',', ' ']).count(), pattern.matches(['@', ',', ' ']).count());
    }
    if let Some(url) = links::parse(value).filter(|_| words::is_listed("https://*.a.test/*", value)) {
        assert!(url.host_str().is_some_and(|host| host.ends_with(".a.test")));
    }
}
