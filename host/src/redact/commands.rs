//! What is a credential only in certain commands.

use std::ops::Range;

use super::cursor::{Cursor, is_among};
use super::looks::{is_random, is_stand_in};
use super::names::Kind;
use super::url::password_before;
use super::value::{self, Link};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    /// `user:password`, or `user%password`.
    Login,
    Password,
    /// A password with no space before it. After a space comes something else.
    Joined,
    Cookies,
}

type Flags = &'static [(&'static str, Takes)];

#[rustfmt::skip]
fn flags_of(command: &[u8]) -> Option<Flags> {
    use Takes::*;
    Some(match command {
        b"curl" => &[("-u", Login), ("-U", Login), ("--user", Login), ("--proxy-user", Login), ("-b", Cookies)],
        b"http" | b"xh" => &[("-a", Login), ("--auth", Login)],
        b"mysql" | b"mysqldump" | b"mysqladmin" | b"mariadb" | b"7z" => &[("-p", Joined)],
        b"sshpass" | b"login" | b"mongo" | b"mongosh" | b"mongodump" | b"twine" => &[("-p", Password)],
        b"smbclient" => &[("-U", Login), ("--user", Login)],
        b"openssl" => &[("-k", Password)],
        b"ssh-keygen" => &[("-N", Password), ("-P", Password)],
        b"redis-cli" => &[("-a", Password)],
        b"sqlcmd" | b"zip" | b"unzip" | b"mosquitto_pub" => &[("-P", Password)],
        b"ldapsearch" | b"ldapmodify" => &[("-w", Password)],
        _ => return None,
    })
}

/// What has been seen of the command on a line.
#[derive(Default)]
pub(super) struct Command<'a> {
    flags: Flags,
    /// Where the argument of the last `echo` is.
    echoed: Option<Cursor<'a>>,
    /// A trace shows a variable's value without its name, a login takes a bare token, and a cookie
    /// can have any name.
    hides_names: bool,
    is_oracle: bool,
}

impl<'a> Command<'a> {
    /// Takes in the word that ends at `cursor`, and moves that past any secret that it introduces.
    pub(super) fn word(
        &mut self,
        word: &[u8],
        cursor: &mut Cursor<'a>,
        found: &mut Vec<Range<usize>>,
    ) {
        let mut next = *cursor;
        self.look_for_unnamed(word, *cursor, found);
        if !word.starts_with(b"-") {
            if word == b"htpasswd" || cursor.before().ends_with(b"rabbitmqctl add_user") {
                last_argument(word, next, found);
            }
            if next.eat_blanks() || next.eat_quote().is_some() {
                self.flags = flags_of(word).unwrap_or(self.flags);
                self.echoed = (word == b"echo").then_some(next).or(self.echoed);
            }
            return;
        }
        if matches!(
            word,
            b"--password-stdin" | b"--with-token" | b"--with-api-key"
        ) && let Some(mut echoed) = self.echoed.take()
        {
            echoed.eat(&["-n "]);
            value::find(&mut echoed, Kind::Password, Link::Equals, found);
        }
        for &(flag, takes) in self.flags {
            let (flag, start) = (flag.as_bytes(), cursor.at - word.len());
            let is_short = flag.len() == 2 && !word.starts_with(b"--");
            let is_last_of_several = is_short && word.len() <= 6 && word.ends_with(&flag[1..]);
            let is_whole = word == flag || (is_last_of_several && takes == Takes::Login);
            next = *cursor;
            if is_whole && skip_to_argument(&mut next) {
                if takes == Takes::Joined {
                    return;
                }
            } else if is_short && word.starts_with(flag) {
                next.at = start + flag.len();
            } else {
                continue;
            }
            match takes {
                Takes::Login => login(&mut next, found),
                Takes::Cookies => value::find(&mut next, Kind::Cookies, Link::Equals, found),
                _ => value::find(&mut next, Kind::Password, Link::Equals, found),
            }
            cursor.at = cursor.at.max(next.at);
            return;
        }
    }

    fn look_for_unnamed(&mut self, word: &[u8], end: Cursor, found: &mut Vec<Range<usize>>) {
        let start = end.at - word.len();
        let before = &end.line[..start];
        self.hides_names |= matches!(
            before,
            [.., b'+', b' ']
                | [.., b'+', b' ', b'\'', b'[', b'\'', b' ']
                | [.., b'+', b' ', b'[', b'[', b' ']
        ) || is_among(word, &["login", "secret", "cookies", "set-cookie"]);
        self.is_oracle |= matches!(word, b"sqlplus" | b"oracle");
        // A hash has one letter case, and most ids have a prefix.
        let classes = [
            u8::is_ascii_uppercase,
            u8::is_ascii_lowercase,
            u8::is_ascii_digit,
        ];
        let is_key = || {
            word.len() >= 20
                && word.iter().all(u8::is_ascii_alphanumeric)
                && classes.iter().all(|class| word.iter().any(class))
                && is_random(word)
        };
        if before.ends_with(b"@") && word == b"tcp" && end.rest().starts_with(b"(") {
            found.extend(password_before(before, b':'));
        } else if before.ends_with(b"@") && self.is_oracle {
            found.extend(password_before(before, b'/'));
        } else if self.hides_names && !before.ends_with(b"/") && is_key() {
            found.push(start..end.at);
        }
    }
}

/// Finds the password that follows a user's name, after any flags. `htpasswd` takes one only with
/// `-b`, and a file first unless it has `-n`.
fn last_argument(command: &[u8], mut cursor: Cursor, found: &mut Vec<Range<usize>>) {
    let (mut is_given, mut before) = if command == b"htpasswd" {
        (false, 2)
    } else {
        (true, 1)
    };
    for _ in 0..8 {
        if !cursor.eat_blanks() {
            return;
        }
        let argument = value::read(cursor, Link::Equals, 256);
        match &cursor.line[argument.range.clone()] {
            [b'-', flags @ ..] if !argument.quoted => {
                is_given |= flags.contains(&b'b');
                before += i32::from(flags.ends_with(b"C")) - i32::from(flags.contains(&b'n'));
            }
            _ if before > 0 => before -= 1,
            _ if is_given => return value::find(&mut cursor, Kind::Password, Link::Equals, found),
            _ => return,
        }
        cursor.at = argument.range.end;
        if argument.quoted {
            cursor.eat_quote();
        }
    }
}

/// Steps from the end of a flag to its argument, on a command line or in a printed list of words.
pub(super) fn skip_to_argument(cursor: &mut Cursor) -> bool {
    let mut next = *cursor;
    let in_list = next.eat_quote().is_some();
    let is_apart = if in_list {
        next.eat(&[",", " "])
    } else {
        next.eat(&["=", " "])
    };
    next.eat_blanks();
    let mut argument = next;
    let is_quoted = argument.eat_quote().is_some();
    let is_there = is_apart && (is_quoted || !in_list || next.before().ends_with(b"' "));
    *cursor = next;
    let is_flag = argument.eat_word().starts_with(b"-");
    let is_key = argument.eat_quote().is_some() && argument.eat(&[":"]);
    is_there && !is_flag && !is_key
}

fn login(cursor: &mut Cursor, found: &mut Vec<Range<usize>>) {
    let all = value::read(*cursor, Link::Equals, usize::MAX).range;
    let text = &cursor.line[all.clone()];
    let colon = memchr::memchr(b':', text)
        .or(memchr::memchr(b'%', text))
        .unwrap_or(text.len());
    if is_random(&text[..colon]) {
        found.push(all.clone());
    } else if text
        .get(colon + 1..)
        .is_some_and(|password| !is_stand_in(password))
    {
        found.push(all.start + colon + 1..all.end);
    }
    cursor.at = all.end;
}
