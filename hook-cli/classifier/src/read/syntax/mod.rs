//! Shell source as a small tree that holds only what bears on effects.
//!
//! shuck finds the statements and the extent of each word. The inside of a word is read again from its source text,
//! since shuck can drop a substitution there and still report a clean parse. Where the two disagree about a word's
//! extent, the command is unreadable.

mod parser;
mod statements;
mod words;

use std::rc::Rc;

pub use parser::is_parsing;
pub use statements::parse;
pub use words::{is_name, unescape};

#[derive(Debug, PartialEq)]
pub enum Node {
    Simple(Box<Simple>),
    Sequence(Vec<Node>),
    Background(Box<Node>),
    /// Commands joined by `&&` (true) and `||` (false).
    Chain(Box<Node>, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Not(Box<Node>),
    Subshell(Box<Node>),
    /// A compound command with redirections, and their source text.
    Redirected(Box<Node>, Vec<Redirect>, String),
    If {
        branches: Vec<(Node, Node)>,
        otherwise: Box<Node>,
    },
    For {
        names: Vec<String>,
        words: Vec<Word>,
        body: Box<Node>,
    },
    While {
        condition: Box<Node>,
        body: Box<Node>,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Function(String, Rc<Node>),
    /// `[[ … ]]` or `(( … ))`: words that are expanded, and neither split nor matched against files.
    Test(Vec<Word>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Simple {
    pub text: String,
    /// Those before the program's name.
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
    /// The operands of `export`, `local` and their kin that assign.
    pub declarations: Vec<Assignment>,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug, PartialEq)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Node,
    pub falls_through: bool,
}

#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub name: String,
    pub subscripts: Vec<Word>,
    pub append: bool,
    pub array: bool,
    pub values: Vec<Word>,
}

#[derive(Debug, PartialEq)]
pub struct Redirect {
    pub fd: i32,
    pub kind: Redirection,
    pub target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirection {
    Read,
    Overwrite,
    Append,
    ReadWrite,
    /// A here-document or here-string.
    Here,
    /// `>&`, which names a descriptor or a file.
    Duplicate,
}

pub type Word = Vec<Piece>;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text {
        text: String,
        quoted: bool,
    },
    Parameter {
        parameter: Box<Parameter>,
        quoted: bool,
    },
    Command {
        body: Node,
        quoted: bool,
    },
    /// `<(…)` if `input`, else `>(…)`.
    Process {
        body: Node,
        input: bool,
    },
    Arithmetic(Word),
}

/// `${name[subscript] operator operand}`.
#[derive(Debug, Default, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub subscript: Option<Word>,
    /// Empty for a plain reference, `length` for `${#name}`, and `other` for a form whose value is not worked out.
    pub operator: &'static str,
    pub operand: Word,
}

/// Why source cannot be read, completing "This command …".
pub type Unreadable = String;
