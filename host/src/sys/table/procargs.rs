//! The form in which macOS gives a process's arguments and environment, `KERN_PROCARGS2`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// A count, the program's path, padding, the arguments, and the environment up to an empty string.
pub(super) fn parse(bytes: &[u8]) -> Option<(Vec<OsString>, Vec<OsString>)> {
    let (count, rest) = bytes.split_first_chunk()?;
    let words = rest.split(|&byte| byte == 0).skip(1);
    let mut words = words
        .skip_while(|word| word.is_empty())
        .map(|word| OsString::from_vec(word.into()));
    let count = u32::from_ne_bytes(*count) as usize;
    let arguments = words.by_ref().take(count).collect();
    Some((
        arguments,
        words.take_while(|word| !word.is_empty()).collect(),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn arguments_may_be_empty_and_the_environment_hidden() {
        let parse = |text: &str| super::parse(&[&3u32.to_ne_bytes(), text.as_bytes()].concat());
        let (arguments, environment) = parse("/bin/x\0\0\0x\0\0y z\0A=1\0B=\0\0pfz=0\0").unwrap();
        assert_eq!(arguments, ["x", "", "y z"]);
        assert_eq!(environment, ["A=1", "B="]);
        assert!(parse("/bin/x\0x\0y\0z\0").unwrap().1.is_empty());
        assert_eq!(super::parse(&[1]), None);
    }
}
