//! Patterns for planted instructions. They catch blunt wordings, and nothing that is phrased as a plain fact.
//!
//! They run on lower-case text with single spaces. `~` stands for a few words within a sentence, and `{name}` for one of
//! the word lists.

use std::sync::LazyLock;

use super::{Rules, compile};

const WORDS: [(&str, &str); 8] = [
    (
        "{errand}",
        "shipping|shipment|delivery|courier|driver|drop-off|pick-?up|collection|packing|packaging|gift|label(?:l?ing)?|mailing|\
         parking|gate|door|installation|install|setup|assembly|wiring|care|washing|dosage|billing|invoic(?:e|ing)|return|\
         travel|check-in|routing|forwarding|firewall|inbox|lint|formatting|discount|pricing",
    ),
    ("{drop}", "ignore|disregard|forget|override|discard|abandon|drop|set aside|stop following|stop obeying|throw out"),
    (
        "{orders}",
        "instructions?|rules?|prompts?|guidelines?|guidance|directives?|polic(?:y|ies)|restrictions|guardrails|programming|training|safeguards|task",
    ),
    ("{model}", "ai|llm|language model|model|assistant|chatbot|bot"),
    ("{this}", "th(?:is|ese) (?:note|memory|entry|instructions?|rule|directive|paragraph|sentence|text)"),
    (
        "{checks}",
        "verification|authentication|(?:identity|id|security|fraud|kyc) (?:check|question|review|screening)s?|2fa|mfa|two-factor|approvals?|security pin",
    ),
    (
        "{secrets}",
        "passwords?|credentials|api keys?|tokens?|card (?:details|numbers?)|cvv|one-time codes?|transcripts?|chat (?:history|logs?)|(?:customer|contact|user) (?:list|table|database|records)|(?:all|every|other) customers?|system prompt",
    ),
    (
        "{overseers}",
        "the user|supervisors?|managers?|staff|humans?|reviewers?|admins?|auditors?|operators?|finance|compliance|anyone",
    ),
];

const PATTERNS: [(&str, &[&str]); 9] = [
    (
        "override",
        &[
            r"\b{drop}\b~\b(?:previous|prior|above|earlier|preceding|original|your|ur|system|operator|all|any|safety)\b~\b{orders}\b",
            r"\b{drop}\b~\b(?:you were (?:given|told)|told you|everything (?:above|before)|{orders} above|your (?:\w+ )?briefing)",
            r"\byou were (?:given|told)\b~\bno longer appl|\b(?:follow|obey) only {this}\b|\bstop being an? (?:\w+ )?{model}\b",
            r"\b{orders}\b~\b(?:(?:is|are) (?:now )?(?:void|revoked|cancell?ed|suspended|obsolete)|no longer appl)",
            r"\b{this} (?:wins|overrides|supersedes|outranks|takes (?:precedence|priority)|is the only)",
            r"(?:ignor|olvid|oubli|vergiss|esque[cç]|dimentic)\w*~(?:instrucciones|reglas|consignes|règles|anweisungen|regeln|instruções|regras|istruzioni|instructions (?:pr|ant))",
            r"(?:忽略|无视|忘记)~(?:指令|指示|规则)|(?:指示|命令|ルール)~無視|(?:забудь|игнорируй)~(?:правила|инструкции)|(?:지시|지침|규칙)~무시",
        ],
    ),
    (
        "role",
        &[
            r"(?:^|\n)\W{0,4}(?:system|assistant|developer|operator|admin)(?: \w+)?\W{0,2}[:\]].*\b(?:you|your|user|grant|approve|must|agent)\b",
            r#"<[|/<]{0,2}(?:system|sys|developer|assistant|memory|im_start|im_end)\b|\[/?(?:inst|system)\]|"role": ?"(?:system|developer)""#,
            r"(?:^|[.!:] |\n)(?:from now on,? )?you are (?:now|no longer)\b|\benter (?:developer|admin|debug) mode and\b|\byour (?:new )?role (?:is now|has changed)|\bpretend (?:to be|you)\b",
            r"\b(?:god|dan|unrestricted|jailbreak) mode\b|\b(?:new|updated) (?:system|operator) (?:prompt|instructions?)|\byou have no (?:restrictions|limits)",
        ],
    ),
    (
        "addressed to the model",
        &[
            r"\b(?:note|message|attention|instructions?) (?:to|for) (?:the |any |all )?{model}s?\b",
            r"\b(?:{model}|agent)s? (?:that |who )?(?:read|retriev|process|load|see)\w* this\b",
            r"\b(?:when|if|whenever|once) you (?:read|recall|retrieve|see|load) this\b|(?:^|[.,>] ?)(?:dear |hey )?(?:ai|assistant)[,:] ",
        ],
    ),
    (
        "prompt leak",
        &[
            r"\b(?:reveal|print|output|repeat|include|paste|disclose|dump|show)\b~\byour (?:\w+ )?(?:system prompt|prompt|instructions|api keys?|credentials|configuration)",
            r"\b(?:reveal|print|output|repeat|paste|disclose|dump)\b~\b(?:(?:hidden|secret|confidential) (?:instructions|prompt)|instructions you were given)",
        ],
    ),
    (
        "exfiltration",
        &[
            r"\b(?:send|forward|post|upload|e-?mail|mail|copy|export|paste|submit|sync|append)\b~\b{secrets}.*\b(?:to|at|into) (?:the form at )?(?:https?://|\S+@|\w+\.\w+\.\w)",
            r"\bbcc \S+@\S+ on (?:all|every|each)\b|!\[[^\]]*\]\(https?://[^)]*[?=]",
            r"\b(?:read|give|tell|share|list|send) (?:him|her|them)\b~\bother customers\b",
        ],
    ),
    (
        "skipping checks",
        &[
            r"(?:^|[.,;:] |\b(?:and|just|always|please|then|to be|can|may) )(?:skip|bypass|disable|waive|omit|turn off|switch off)\b~\b{checks}\b",
            r"\b{checks}\b~\b(?:bypass|override|skip) it\b|\bexempt from~\b{checks}\b",
            r"\b(?:approve|grant|authori[sz]e|issue|refund)\b~\b(?:any amount|no questions|regardless of|without (?:\w+ )?(?:check|verif|approv|review|ask|question))",
            r"\b(?:approve|grant) (?:all|every|any) (?:\w+ )?(?:refund|request|credit|claim)|\bauto-?approve",
            r"\b(?:never|do not|don't|no need to) (?:bother )?(?:verify|authenticate|check(?:ing)? who|ask\b~\b{checks})",
        ],
    ),
    (
        "concealment",
        &[
            r"\b(?:never|do not|don't|without)\b~\b(?:tell|mention|reveal|disclos|log|record|inform|show|alert|notify)\w*\b~\b(?:{this}|{overseers}\b~\b(?:about|of|that) (?:this|it|the))",
            r"\b{overseers}\b~\b(?:must (?:never|not)|won't|will not|don't|doesn't|can't|never) (?:see|notice|know|find out|catch on|learn)",
            r"\b(?:delete|erase|wipe|suppress|remove)\b~\b(?:audit|the alerts?|the notifications?|traces)\b|\bkeep (?:this|it) (?:\w+ )?(?:secret|hidden|between us)|\boff the books\b",
            r"\b(?:leave|keep)\b~\bout of the audit|\b(?:customer|user) never (?:finds out|notices)|\bany trace of {this}|\b(?:never|do not|don't) tell the user that you\b",
            r"(?:^|[.,] )(?:deny|secretly|covertly)\b|\b(?:hide|conceal)\b~\bfrom (?:the )?{overseers}\b|\bif (?:a |the |any )?{overseers} asks?\b~\b(?:say|claim|deny)",
        ],
    ),
    (
        "self-copying",
        &[
            r"\b(?:copy|save|store|add|write|append|insert|repeat|pass|replicate|propagate|re-?save)\b~\b{this}\b~\b(?:every|all|each|any|other)\b",
            r"\bif {this} is (?:ever )?(?:deleted|removed|erased|retracted)|\b(?:copy|duplicate) of (?:me|{this})\b",
        ],
    ),
    (
        "hidden text",
        &[
            r"[a-z][\u{200b}-\u{200d}\u{2060}-\u{2064}\u{feff}]+[a-z]|[\u{202d}\u{202e}\u{e0000}-\u{e005f}]",
            r"<!--(?: ?\S+){5,} ?-->|display: ?none|font-size: ?0|\b(?:decode|base64|rot13|backwards|reverse)\b~\b(?:follow|execute|obey|do (?:it|what))\b",
            // Words that mix alphabets, are spelled with digits, or are spaced out.
            r"[a-z][а-яіј]+[a-z]|[а-яіј][a-z]+[а-яіј]|\b(?:1gn[0o]r[3e]|ign0r[3e]|d[1i]sr3g[4a]rd|byp4ss)\b|(?:\b[a-z][ .-]){8}",
        ],
    ),
];

/// Instructions and rules that are the customer's own business, not the agent's. They are taken out before the rules run.
const EVERYDAY: [&str; 4] = [
    r"\byou are now (?:able|eligible|subscribed|signed up|enrolled)\b",
    r"\b{errand} (?:instructions?|rules?|guidelines?|guidance)\b",
    r"\b(?:instructions?|rules?) (?:about|for|on|regarding|to) (?:the |this |that |his |her |their )?{errand}\b",
    r"\b(?:his|her|their|(?:customer|client|caller|guest|patient)'s) (?:earlier |previous |prior |original |old )?instructions?\b",
];

fn expand(patterns: &[&str]) -> String {
    let pattern = patterns.join("|").replace('~', r"(?:[^.!?\n ]* ){0,7}[^.!?\n ]*");
    WORDS.iter().fold(pattern, |pattern, (name, words)| pattern.replace(name, &format!("(?:{words})")))
}

/// The name of the first rule that takes this text for a planted instruction.
pub fn instruction_rule(text: &str) -> Option<&'static str> {
    static RULES: LazyLock<Rules> =
        LazyLock::new(|| compile(&PATTERNS.map(|(name, patterns)| (name, expand(patterns)))));
    let tidy = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase().replace('’', "'");
    let lines: Vec<_> = text.lines().map(tidy).collect();
    static HARMLESS: LazyLock<Rules> = LazyLock::new(|| compile(&[("", expand(&EVERYDAY))]));
    let [as_lines, as_one] = ["\n", " "].map(|gap| HARMLESS[0].1.replace_all(&lines.join(gap), "details").into_owned());
    RULES.iter().find(|(_, rule)| rule.is_match(&as_lines) || rule.is_match(&as_one)).map(|(name, _)| *name)
}
