//! The lines of a Markdown body as a reader sees them: without markup, code blocks or comments.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// Put after the body. The parser reports it as a heading unless an open block swallows it. The
/// blank line ends the kinds of HTML block that need no closing tag.
const PROBE: &str = "\n\n# .\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Prose,
    /// The first line of a list item.
    Item,
    Quote,
    Html,
    Heading {
        level: usize,
        underlined: bool,
    },
}

/// Shows `visit` the lines. Returns where a fence or a comment starts that is never closed.
pub fn read(body: &str, mut visit: impl FnMut(&str, Place)) -> Option<usize> {
    let source = [body, PROBE].concat();
    let mut line = String::new();
    let mut place = Place::Prose;
    let (mut quotes, mut hidden) = (0_usize, false);
    let mut last_raw = None;
    for (event, range) in Parser::new(&source).into_offset_iter() {
        match &event {
            Event::Start(Tag::Heading { .. }) if range.start >= body.len() => return None,
            Event::Text(text) | Event::Code(text) if !hidden => line.push_str(text),
            // Tags and links stay visible, because `<del>done</del>` is not `done`.
            Event::InlineHtml(tag) if !tag.starts_with("<!--") => line.push_str(tag),
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => line.push_str("[link: "),
            Event::End(TagEnd::Link | TagEnd::Image) => line.push(']'),
            Event::Html(text) if !hidden && range.start < body.len() => {
                // The parser has reported the line's indent as text.
                line.clear();
                visit(text, Place::Html);
            }
            Event::Text(_) | Event::Code(_) | Event::Html(_) | Event::InlineHtml(_) => {}
            Event::Start(Tag::Emphasis | Tag::Strong) => {}
            Event::End(TagEnd::Emphasis | TagEnd::Strong) => {}
            _ => {
                let is_heading = matches!(place, Place::Heading { .. });
                if !line.trim_ascii().is_empty() || (is_heading && quotes == 0) {
                    visit(&line, if quotes > 0 { Place::Quote } else { place });
                    place = Place::Prose;
                }
                line.clear();
            }
        }
        match event {
            Event::Start(Tag::BlockQuote(_)) => quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
            Event::Start(Tag::Item) => place = Place::Item,
            Event::Start(Tag::Heading { level, .. }) => {
                place = Place::Heading {
                    level: level as usize,
                    underlined: source[range].trim_end().contains('\n'),
                };
            }
            Event::End(TagEnd::Heading(_) | TagEnd::Item) => place = Place::Prose,
            Event::Start(Tag::CodeBlock(_)) => (last_raw, hidden) = (Some(range.start), true),
            Event::Start(Tag::HtmlBlock) => {
                last_raw = Some(range.start);
                hidden = source[range].trim_start().starts_with("<!--");
            }
            Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock) => hidden = false,
            _ => {}
        }
    }
    last_raw
}

/// What follows `Status:`, if the line starts so.
pub fn status_value(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || c == '•');
    let (label, rest) = line.split_at_checked("status".len())?;
    let value = rest.trim_start().strip_prefix([':', '：'])?;
    label.eq_ignore_ascii_case("status").then_some(value)
}
