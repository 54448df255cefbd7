//! Finds a phone or an account number, whose digits people group as they like.

use super::{Hit, Strength};
use crate::prose::Prose;

pub fn is_phone(string: &str) -> bool {
    let digits = string.bytes().filter(u8::is_ascii_digit).count();
    digits >= 7 && string.bytes().all(|byte| byte.is_ascii_digit() || b"+-(). ".contains(&byte))
}

/// A phone number may gain or lose its country code.
pub fn find(prose: &Prose, string: &str) -> Vec<Hit> {
    let all: String = string.chars().filter(char::is_ascii_digit).collect();
    let mut keys = vec![all.clone()];
    if string.starts_with('+') {
        for national in (1..=3).filter_map(|code| all.get(code..)).filter(|rest| rest.len() >= 8) {
            keys.push(national.to_owned());
            keys.push(format!("0{national}"));
        }
    } else if all.len() >= 10 {
        keys.push(format!("1{all}"));
        keys.extend(all.strip_prefix(['0', '1']).map(str::to_owned));
    }
    let spans = keys.iter().flat_map(|key| prose.find(key));
    spans.map(|span| Hit { span, strength: Strength::Distinct, loose: false }).collect()
}
