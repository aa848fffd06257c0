//! From shuck's statements to our tree.

use std::rc::Rc;

use shuck_ast::{self as ast, BinaryOp, Command, CompoundCommand, ConditionalExpr, RedirectKind, Span, Stmt, StmtSeq};
use shuck_parser::ShellDialect;

use super::parser::{Unparsed, statements};
use super::words::{Mode, Scanner};
use super::{Arm, Assignment, Node, Parameter, Piece, Redirect, Redirection, Simple, Unreadable, Word};
use crate::read::limits::{Budget, NESTING};

/// Reads `source` as bash does or, failing that, as zsh does.
pub fn parse(source: &str, depth: usize, budget: &mut Budget) -> Result<Node, Unreadable> {
    let (file, dialect) = match statements(source, ShellDialect::Bash, depth, budget) {
        Ok(file) => (file, ShellDialect::Bash),
        Err(why @ Unparsed::PastLimit) => return Err(why.into()),
        Err(why) => (statements(source, ShellDialect::Zsh, depth, budget).map_err(|_| why)?, ShellDialect::Zsh),
    };
    Lowering { source, dialect, depth, budget }.sequence(&file)
}

/// The body of a substitution, if `inside` followed by `)` is exactly that.
pub(super) fn parse_substitution(inside: &str, outer: &mut Lowering) -> Option<Result<Node, Unreadable>> {
    if inside.trim().is_empty() {
        return Some(Ok(Node::Sequence(Vec::new())));
    }
    // The `:` is a statement of its own only if the bracket before it closes the subshell.
    let source = format!("( {inside});:");
    let file = statements(&source, outer.dialect, outer.depth, outer.budget).ok()?;
    let [Stmt { command: Command::Compound(CompoundCommand::Subshell(body)), .. }, last] = file.as_slice() else {
        return None;
    };
    let mut inner = Lowering { source: &source, dialect: outer.dialect, depth: outer.depth + 1, budget: outer.budget };
    (last.span.start.offset() == source.len() - 1).then(|| inner.sequence(body))
}

pub(super) struct Lowering<'a> {
    pub source: &'a str,
    pub dialect: ShellDialect,
    pub depth: usize,
    pub budget: &'a mut Budget,
}

impl<'a> Lowering<'a> {
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Unreadable>) -> Result<T, Unreadable> {
        if self.depth >= NESTING {
            return Err(format!("is nested more than {NESTING} levels deep"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn text(&self, span: Span) -> Result<&'a str, Unreadable> {
        self.source.get(span.start.offset()..span.end.offset()).ok_or_else(|| "cannot be read as shell".to_owned())
    }

    fn scan(&mut self, span: Span, mode: Mode) -> Result<Word, Unreadable> {
        Scanner::new(self.text(span)?, Vec::new(), self).word(mode)
    }

    fn word(&mut self, word: &ast::Word) -> Result<Word, Unreadable> {
        self.word_at(word.span.start.offset(), self.text(word.span)?, word)
    }

    /// `text` starts at offset `start` of the source, and `parsed` says where its substitutions may end.
    fn word_at(&mut self, start: usize, text: &str, parsed: &ast::Word) -> Result<Word, Unreadable> {
        let inner = parsed.parts.iter().flat_map(|part| match &part.kind {
            ast::WordPart::DoubleQuoted { parts, .. } => parts.as_slice(),
            _ => std::slice::from_ref(part),
        });
        let spans = inner.filter(|part| matches!(part.kind, ast::WordPart::CommandSubstitution { .. }));
        let relative = |at: ast::Position| at.offset().saturating_sub(start);
        let hints = spans.map(|part| (relative(part.span.start), relative(part.span.end))).collect();
        Scanner::new(text, hints, self).word(Mode::Word)
    }

    fn words<'w>(&mut self, words: impl IntoIterator<Item = &'w ast::Word>) -> Result<Vec<Word>, Unreadable> {
        words.into_iter().filter(|word| word.span.start != word.span.end).map(|word| self.word(word)).collect()
    }

    fn sequence(&mut self, statements: &StmtSeq) -> Result<Node, Unreadable> {
        self.nested(|this| statements.iter().map(|statement| this.statement(statement)).collect()).map(Node::Sequence)
    }

    fn boxed(&mut self, statements: &StmtSeq) -> Result<Box<Node>, Unreadable> {
        self.sequence(statements).map(Box::new)
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Node, Unreadable> {
        let mut node = match &statement.command {
            Command::Simple(command) => {
                let words = self.words(std::iter::once(&command.name).chain(&command.args))?;
                self.simple(statement, &command.assignments, words)?
            }
            Command::Builtin(builtin) => self.jump(statement, builtin)?,
            Command::Decl(clause) => self.declaration(statement, clause)?,
            Command::Binary(binary) => self.binary(binary)?,
            Command::Compound(compound) => self.compound(compound)?,
            Command::Function(function) => {
                let body = Rc::new(self.nested(|this| this.statement(&function.body))?);
                let define = |entry: &ast::FunctionHeaderEntry| {
                    Ok(Node::Function(self.text(entry.word.span)?.to_owned(), Rc::clone(&body)))
                };
                Node::Sequence(function.header.entries.iter().map(define).collect::<Result<_, Unreadable>>()?)
            }
            Command::AnonymousFunction(function) => {
                let body = Rc::new(self.nested(|this| this.statement(&function.body))?);
                let mut words = self.words(&function.args)?;
                words.insert(0, literal("(anon)"));
                let call = Simple { text: self.text(function.span)?.to_owned(), words, ..Simple::default() };
                Node::Sequence(vec![Node::Function("(anon)".to_owned(), body), Node::Simple(Box::new(call))])
            }
        };
        let redirects = self.redirects(&statement.redirects)?;
        if let (Node::Simple(simple), false) = (&mut node, matches!(statement.command, Command::Compound(_))) {
            simple.redirects = redirects;
            simple.redirects.extend(self.zsh_clobber(statement)?);
        } else if let (Some(first), Some(last)) = (statement.redirects.first(), statement.redirects.last()) {
            let text = self.text(first.span.merge(last.span)).unwrap_or_default();
            node = Node::Redirected(Box::new(node), redirects, text.trim().to_owned());
        }
        if statement.negated {
            node = Node::Not(Box::new(node));
        }
        if matches!(statement.terminator, Some(ast::StmtTerminator::Background(_))) {
            node = Node::Background(Box::new(node));
        }
        Ok(node)
    }

    fn simple(&mut self, statement: &Stmt, before: &[ast::Assignment], words: Vec<Word>) -> Result<Node, Unreadable> {
        let assignments = before.iter().map(|assignment| self.assignment(assignment)).collect::<Result<_, _>>()?;
        let end = statement.terminator_span.map_or(statement.span.end, |terminator| terminator.start);
        let text = self.text(Span::from_positions(statement.span.start, end))?.trim();
        // The parser's span takes in the operator that follows.
        let bare = ["&&", "||", "|&", "|", ";"].iter().find_map(|operator| text.strip_suffix(operator));
        let text = bare.filter(|bare| !bare.ends_with('\\')).map_or(text, str::trim_end).to_owned();
        Ok(Node::Simple(Box::new(Simple { text, assignments, words, ..Simple::default() })))
    }

    fn jump(&mut self, statement: &Stmt, builtin: &ast::BuiltinCommand) -> Result<Node, Unreadable> {
        let (name, first, rest, assignments) = match builtin {
            ast::BuiltinCommand::Break(it) => ("break", &it.depth, &it.extra_args, &it.assignments),
            ast::BuiltinCommand::Continue(it) => ("continue", &it.depth, &it.extra_args, &it.assignments),
            ast::BuiltinCommand::Return(it) => ("return", &it.code, &it.extra_args, &it.assignments),
            ast::BuiltinCommand::Exit(it) => ("exit", &it.code, &it.extra_args, &it.assignments),
        };
        let mut words = self.words(first.iter().chain(rest))?;
        words.insert(0, literal(name));
        self.simple(statement, assignments, words)
    }

    fn declaration(&mut self, statement: &Stmt, clause: &ast::DeclClause) -> Result<Node, Unreadable> {
        let (mut words, mut declarations) = (vec![literal(clause.variant.as_str())], Vec::new());
        for operand in &clause.operands {
            match operand {
                ast::DeclOperand::Flag(word) | ast::DeclOperand::Dynamic(word) => words.push(self.word(word)?),
                ast::DeclOperand::Name(name) => words.push(self.scan(name.span, Mode::Loose)?),
                ast::DeclOperand::Assignment(assignment) => declarations.push(self.assignment(assignment)?),
            }
        }
        let mut node = self.simple(statement, &clause.assignments, words)?;
        if let Node::Simple(simple) = &mut node {
            simple.declarations = declarations;
        }
        Ok(node)
    }

    fn assignment(&mut self, assignment: &ast::Assignment) -> Result<Assignment, Unreadable> {
        let mut keys: Vec<&ast::Subscript> = assignment.target.subscript.as_deref().into_iter().collect();
        let values = match &assignment.value {
            ast::AssignmentValue::Scalar(word) if keys.is_empty() => {
                let whole = self.text(assignment.span)?;
                let value = whole.split_once('=').map_or("", |(_, value)| value);
                vec![self.word_at(assignment.span.end.offset() - value.len(), value, word)?]
            }
            ast::AssignmentValue::Scalar(word) => vec![self.word(word)?],
            ast::AssignmentValue::Compound(array) => {
                keys.extend(array.elements.iter().filter_map(|element| match element {
                    ast::ArrayElem::Sequential(_) => None,
                    ast::ArrayElem::Keyed { key, .. } | ast::ArrayElem::KeyedAppend { key, .. } => Some(key),
                }));
                self.words(array.elements.iter().map(|element| &element.value().word))?
            }
        };
        let source = self.source;
        let subscripts =
            keys.iter().map(|key| Scanner::new(key.syntax_text(source), Vec::new(), self).word(Mode::Here));
        Ok(Assignment {
            name: assignment.target.name.to_string(),
            subscripts: subscripts.collect::<Result<_, _>>()?,
            append: assignment.append,
            array: matches!(assignment.value, ast::AssignmentValue::Compound(_)),
            values,
        })
    }

    /// Chains lean left and may be long, so they are flattened without recursion.
    fn binary(&mut self, binary: &ast::BinaryCommand) -> Result<Node, Unreadable> {
        let is_pipe = |op: BinaryOp| matches!(op, BinaryOp::Pipe | BinaryOp::PipeAll);
        let (mut first, mut links) = (&binary.left, vec![binary]);
        while let Command::Binary(inner) = &first.command
            && is_pipe(inner.op) == is_pipe(binary.op)
            && !first.negated
            && first.redirects.is_empty()
        {
            links.push(inner);
            first = &inner.left;
        }
        self.nested(|this| {
            let first = this.statement(first)?;
            let rest = links.iter().rev().map(|link| Ok((link.op == BinaryOp::And, this.statement(&link.right)?)));
            let rest: Vec<(bool, Node)> = rest.collect::<Result<_, Unreadable>>()?;
            Ok(match is_pipe(binary.op) {
                true => Node::Pipeline(std::iter::once(first).chain(rest.into_iter().map(|(_, node)| node)).collect()),
                false => Node::Chain(Box::new(first), rest),
            })
        })
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Result<Node, Unreadable> {
        Ok(match compound {
            CompoundCommand::If(it) => {
                let others = it.elif_branches.iter().map(|(condition, body)| (condition, body));
                let branches = std::iter::once((&it.condition, &it.then_branch)).chain(others);
                let branches = branches.map(|(condition, body)| Ok((self.sequence(condition)?, self.sequence(body)?)));
                let branches = branches.collect::<Result<_, Unreadable>>()?;
                let otherwise = it.else_branch.as_ref().map(|body| self.sequence(body)).transpose()?;
                Node::If { branches, otherwise: Box::new(otherwise.unwrap_or(Node::Sequence(Vec::new()))) }
            }
            CompoundCommand::For(it) => {
                let names = it.targets.iter().filter_map(|target| Some(target.name.as_ref()?.to_string())).collect();
                let words = it.words.as_ref().map_or_else(|| Ok(vec![all_arguments()]), |words| self.words(words))?;
                Node::For { names, words, body: self.boxed(&it.body)? }
            }
            CompoundCommand::Foreach(it) => self.each(&it.variable, &it.words, &it.body)?,
            CompoundCommand::Select(it) => self.each(&it.variable, &it.words, &it.body)?,
            CompoundCommand::Repeat(it) => {
                Node::While { condition: Box::new(self.arithmetic(it.count.span)?), body: self.boxed(&it.body)? }
            }
            CompoundCommand::ArithmeticFor(it) => {
                let condition = Box::new(self.arithmetic(it.left_paren_span.merge(it.right_paren_span))?);
                Node::While { condition, body: self.boxed(&it.body)? }
            }
            CompoundCommand::While(it) => {
                Node::While { condition: self.boxed(&it.condition)?, body: self.boxed(&it.body)? }
            }
            CompoundCommand::Until(it) => {
                Node::While { condition: Box::new(Node::Not(self.boxed(&it.condition)?)), body: self.boxed(&it.body)? }
            }
            CompoundCommand::Case(it) => {
                let arms = it.cases.iter().map(|arm| self.arm(arm)).collect::<Result<_, _>>()?;
                Node::Case { subject: self.word(&it.word)?, arms }
            }
            CompoundCommand::Subshell(body) => Node::Subshell(self.boxed(body)?),
            CompoundCommand::BraceGroup(body) => self.sequence(body)?,
            CompoundCommand::Arithmetic(it) => self.arithmetic(it.span)?,
            CompoundCommand::Time(it) => match &it.command {
                Some(command) => self.nested(|this| this.statement(command))?,
                None => Node::Sequence(Vec::new()),
            },
            CompoundCommand::Conditional(it) => self.conditional(it)?,
            CompoundCommand::Coproc(it) => Node::Background(Box::new(self.nested(|this| this.statement(&it.body))?)),
            CompoundCommand::Always(it) => {
                Node::Sequence(vec![self.sequence(&it.body)?, self.sequence(&it.always_body)?])
            }
        })
    }

    fn each(&mut self, name: &str, words: &[ast::Word], body: &StmtSeq) -> Result<Node, Unreadable> {
        Ok(Node::For { names: vec![name.to_owned()], words: self.words(words)?, body: self.boxed(body)? })
    }

    fn arm(&mut self, arm: &ast::CaseItem) -> Result<Arm, Unreadable> {
        let patterns = arm.patterns.iter().map(|pattern| self.scan(pattern.span, Mode::Loose));
        let patterns = patterns.collect::<Result<_, _>>()?;
        let falls_through = !matches!(arm.terminator, ast::CaseTerminator::Break);
        Ok(Arm { patterns, body: self.sequence(&arm.body)?, falls_through })
    }

    fn arithmetic(&mut self, span: Span) -> Result<Node, Unreadable> {
        Ok(Node::Test(vec![vec![Piece::Arithmetic(self.scan(span, Mode::Here)?)]]))
    }

    /// A single comparison keeps its words, so that it can be decided. Any other is only searched for substitutions.
    fn conditional(&mut self, it: &ast::ConditionalCommand) -> Result<Node, Unreadable> {
        let is_word = |it: &ConditionalExpr| matches!(it, ConditionalExpr::Word(_) | ConditionalExpr::Pattern(_));
        let spans = match &it.expression {
            ConditionalExpr::Binary(test) if is_word(&test.left) && is_word(&test.right) => {
                vec![test.left.span(), test.op_span, test.right.span()]
            }
            ConditionalExpr::Unary(test) if is_word(&test.expr) => vec![test.op_span, test.expr.span()],
            _ => vec![it.span],
        };
        spans.into_iter().map(|span| self.scan(span, Mode::Loose)).collect::<Result<_, _>>().map(Node::Test)
    }

    fn redirects(&mut self, redirects: &[ast::Redirect]) -> Result<Vec<Redirect>, Unreadable> {
        let lower = |redirect: &ast::Redirect| {
            let (fd, kind) = match redirect.kind {
                RedirectKind::Output | RedirectKind::Clobber | RedirectKind::OutputBoth => (1, Redirection::Overwrite),
                RedirectKind::Append => (1, Redirection::Append),
                RedirectKind::DupOutput => (1, Redirection::Duplicate),
                RedirectKind::Input => (0, Redirection::Read),
                RedirectKind::DupInput => (0, Redirection::Duplicate),
                RedirectKind::ReadWrite => (0, Redirection::ReadWrite),
                RedirectKind::HereDoc | RedirectKind::HereDocStrip | RedirectKind::HereString => (0, Redirection::Here),
            };
            let target = match &redirect.target {
                ast::RedirectTarget::Heredoc(heredoc) => self.heredoc(heredoc)?,
                // shuck spells `&>>file` as `>>file 2>&1`, and that `1` is not in the source.
                ast::RedirectTarget::Word(word) if word.span.start == word.span.end => literal("1"),
                ast::RedirectTarget::Word(word) => self.word(word)?,
            };
            Ok(Redirect { fd: redirect.fd.unwrap_or(fd), kind, target })
        };
        redirects.iter().map(lower).collect()
    }

    /// To zsh, `>! file` overwrites the file. To bash it writes `!`, so both are reported.
    fn zsh_clobber(&mut self, statement: &Stmt) -> Result<Option<Redirect>, Unreadable> {
        let Command::Simple(command) = &statement.command else { return Ok(None) };
        let mut targets = statement.redirects.iter().filter_map(ast::Redirect::word_target);
        let mark = targets.find(|target| self.text(target.span) == Ok("!"));
        let file =
            mark.and_then(|mark| command.args.iter().find(|word| word.span.start.offset() > mark.span.start.offset()));
        file.map(|file| Ok(Redirect { fd: 1, kind: Redirection::Overwrite, target: self.word(file)? })).transpose()
    }

    fn heredoc(&mut self, heredoc: &ast::Heredoc) -> Result<Word, Unreadable> {
        let mut body = self.text(heredoc.body.span)?.to_owned();
        if heredoc.delimiter.strip_tabs {
            body = body.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect();
        }
        // shuck takes the delimiter of a line's second here-document for a quoted one, so the source decides.
        let spelt = self.source.get(heredoc.delimiter.span.start.offset()..).unwrap_or_default();
        let spelt = spelt.split(|next: char| next.is_whitespace() || ";&|<>()".contains(next)).next();
        if !heredoc.delimiter.expands_body && spelt.is_some_and(|word| word.contains(['\'', '"', '\\'])) {
            return Ok(vec![Piece::Text { text: body, quoted: true }]);
        }
        // The shell joins continued lines before it looks for the delimiter, and shuck does not.
        let ends_early = || body.replace("\\\n", "").lines().any(|line| line == heredoc.delimiter.cooked);
        if body.contains("\\\n") && (body.ends_with("\\\n") || ends_early()) {
            return Err("has a here-document whose end is hidden by a continued line".to_owned());
        }
        Scanner::new(&body, Vec::new(), self).word(Mode::Here)
    }
}

fn literal(text: &str) -> Word {
    vec![Piece::Text { text: text.to_owned(), quoted: true }]
}

fn all_arguments() -> Word {
    vec![Piece::Parameter {
        parameter: Box::new(Parameter { name: "@".to_owned(), ..Parameter::default() }),
        quoted: true,
    }]
}
