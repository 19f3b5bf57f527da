//! What a name says about its value.

use super::cursor::is_among;
use super::looks::parts;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// A person chose it, so it can be short and can be a word.
    Password,
    Key,
    /// As a key, but the name also counts a model's tokens.
    Token,
    Cookies,
    /// A webhook, whose address is its credential.
    Address,
    /// The name is also used for other things, so only a random value is a secret.
    Perhaps,
}

#[rustfmt::skip]
const PASSWORDS: &[&str] = &[
    "password", "passwd", "passphrase", "pwd", "storepass", "keypass", "passwort", "kennwort",
    "wachtwoord", "motdepasse",  "senha", "contrasena",
];

/// Names that the scanner cannot take for words, since they are not ASCII. Some lack their first
/// letter, which has two cases.
#[rustfmt::skip]
pub(super) const NOT_ASCII: &[(&str, Kind)] = &[
    ("密码", Kind::Password), ("密碼", Kind::Password), ("口令", Kind::Password),
    ("パスワード", Kind::Password), ("비밀번호", Kind::Password), ("ароль", Kind::Password),
    ("ontraseña", Kind::Password), ("ösenord", Kind::Password), ("asło", Kind::Password),
    ("密钥", Kind::Key), ("秘钥", Kind::Key), ("金鑰", Kind::Key), ("シークレット", Kind::Key),
    ("令牌", Kind::Token), ("トークン", Kind::Token), ("토큰", Kind::Token), ("окен", Kind::Token),
    ("キー", Kind::Perhaps), ("люч", Kind::Perhaps), ("chlüssel", Kind::Perhaps), ("lé", Kind::Perhaps),
];

const KEYS: &[&str] = &[
    "secret",
    "apikey",
    "secretkey",
    "accesskey",
    "authorization",
];

#[rustfmt::skip]
const PERHAPS: &[&str] = &[
    "key", "keys", "auth", "pass", "pw", "pat", "sig", "signature", "credential", "credentials",
    "creds", "secrets", "bearer", "jwt", "sessionid", "jsessionid", "phpsessid",
];

/// Before `key`, these make it a credential.
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "access", "secret", "private", "subscription", "account", "license", "signing",
    "encryption", "master", "auth", "app",
];

/// Before a secret's name, these make it something else.
#[rustfmt::skip]
const NOT_SECRET: &[&str] = &[
    "public", "cache", "primary", "foreign", "sort", "partition", "idempotency", "host", "no", "ask",
];

/// At the end of a name, these make it a fact about the secret.
#[rustfmt::skip]
const FACTS: &[&str] = &[
    "id", "file", "path", "dir", "sock", "url", "uri", "name", "type", "source", "stdin", "env",
];

fn ends_with_one_of(part: &[u8], endings: &[&str]) -> bool {
    let end = |ending: &&str| &part[part.len().saturating_sub(ending.len())..];
    (endings.iter()).any(|ending| is_among(end(ending), &[ending]))
}

fn kind_of_part(part: &[u8]) -> Option<Kind> {
    if ends_with_one_of(part, PASSWORDS) {
        Some(Kind::Password)
    } else if ends_with_one_of(part, KEYS) {
        Some(Kind::Key)
    } else if ends_with_one_of(part, &["token"]) {
        Some(Kind::Token)
    } else if is_among(part, &["cookie", "cookies"]) {
        Some(Kind::Cookies)
    } else {
        is_among(part, PERHAPS).then_some(Kind::Perhaps)
    }
}

/// `previous` is the word before, as in `API key`.
pub(super) fn kind_of(name: &[u8], previous: &[u8]) -> Option<Kind> {
    let mut backwards = parts(name).rev();
    let last = backwards.next()?;
    let Some(kind) = kind_of_part(last) else {
        if parts(name).any(|part| is_among(part, &["webhook"])) {
            return Some(Kind::Address);
        }
        let is_within = !is_among(last, FACTS) && backwards.any(|p| kind_of_part(p).is_some());
        return is_within.then_some(Kind::Perhaps);
    };
    let inner = backwards.next();
    let before = inner.unwrap_or(previous);
    let is_variable = inner.is_some() && !name.iter().any(u8::is_ascii_lowercase);
    match kind {
        _ if is_among(last, &["key", "keys"]) && is_among(before, NOT_SECRET) => None,
        _ if name.starts_with(b"-") && is_among(before, NOT_SECRET) => None,
        Kind::Perhaps if inner.is_some() && is_among(last, &["pass", "pw"]) => Some(Kind::Password),
        Kind::Perhaps if is_variable => Some(Kind::Key),
        _ if is_among(last, &["key", "keys"]) && is_among(before, SECRET_KEYS) => Some(Kind::Key),
        kind => Some(kind),
    }
}

/// For a variable or a header, whose value is hidden whatever it looks like.
pub(super) fn may_hold_a_secret(name: &str) -> bool {
    let endings = [
        "key",
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "credentials",
    ];
    name.eq_ignore_ascii_case("MYSQL_PWD")
        || name
            .as_bytes()
            .split(|byte| b"_-".contains(byte))
            .any(|part| {
                is_among(
                    part,
                    &["auth", "pass", "pat", "keys", "authorization", "cookie"],
                ) || ends_with_one_of(part, &endings)
            })
}
