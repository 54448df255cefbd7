//! What an entry can be found by, beside the entities and entries that it rests on.

#[derive(Clone, Copy, Debug)]
pub enum Tag<'a> {
    /// The run that it came from.
    Run(&'a str),
    /// Who said it.
    User(&'a str),
    /// An entity whose values its text states.
    Mention(&'a str),
}

impl Tag<'_> {
    /// As the table `deps` has it.
    pub fn stored(self) -> String {
        match self {
            Self::Run(run) => format!("run {run}"),
            Self::User(user) => format!("user {user}"),
            Self::Mention(entity) => format!("{}{entity}", super::MENTION),
        }
    }
}
