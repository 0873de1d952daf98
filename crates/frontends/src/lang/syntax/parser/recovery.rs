//! Where to go on after an error.

use super::items::{DECLARATIONS, LATER_DECLARATIONS};
use super::{Kind, Lexeme, Parser, Reader, Start};

/// How far back the start of a line is looked for.
const MAX_INDENTATION: usize = 200;

impl Parser<'_> {
    pub(super) fn starts_declaration(&self, index: usize) -> bool {
        let (first, next) = (self.token(index), self.token(index + 1));
        let is_among = |words: &[(&str, Kind)]| words.iter().any(|(word, _)| *word == first.spelling);
        let is_name = || {
            next.kind == Kind::Name && !next.starts_line && !["at", "if"].contains(&&self.text[next.range])
        };
        // An action of that name has its mark, and is seldom at the margin.
        let is_crash = first.spelling == "crash"
            && self.text[..first.range.start().into()].ends_with('\n')
            && !["?", "!"].contains(&next.spelling);
        first.starts_line
            && (is_crash
                || matches!(next.kind, Kind::Name | Kind::String)
                    && (is_among(DECLARATIONS) || is_among(LATER_DECLARATIONS) && is_name()))
    }

    fn starts_transition(&self, index: usize) -> bool {
        let (first, next) = (self.token(index), self.token(index + 1));
        let is_interruption = || first.kind == Kind::Name && matches!(next.spelling, "->" | "at");
        first.starts_line
            && (matches!(first.spelling, "tau" | "quiet")
                || ["weight", "when", "otherwise"].iter().any(|word| self.starts_prefix(index, word))
                || next.spelling == "?"
                || next.spelling == "!" && next.glued
                || self.reader == Reader::Editor && is_interruption())
    }

    /// Whether this token is indented further than what begins at `start`.
    fn is_indented(&self, start: Start, index: usize) -> bool {
        let indentation = |index: usize| {
            let before = self.text[..self.token(index).range.start().into()].bytes().rev();
            before.take(MAX_INDENTATION).take_while(|byte| *byte != b'\n').count()
        };
        indentation(index) > indentation(start.token)
    }

    fn is_inner_variable(&self, start: Start, index: usize) -> bool {
        self.token(index).spelling == "var" && self.is_indented(start, index)
    }

    /// Skips the broken declaration at `start`, which follows the one at `previous`.
    pub(super) fn skip_declaration(&mut self, previous: Start, start: Start) {
        let mut end = self.at.max(start.token + 1);
        let is_procedure = self.token(start.token).spelling == "proc";
        let is_inside = |index: usize| is_procedure && self.is_inner_variable(start, index);
        while !self.stops_at(end) && (!self.starts_declaration(end) || is_inside(end)) {
            end += 1;
        }
        if !self.give_back(previous, start, Self::starts_declaration) {
            self.skip(start, end);
        }
    }

    /// The same inside a process, a purpose or an interruption. False if that also ends there.
    pub(super) fn skip_in_section(&mut self, previous: Start, start: Start, allowed: &[&str]) -> bool {
        let is_outside = |parser: &Self| {
            parser.is_done()
                || parser.starts_declaration(parser.at) && !allowed.contains(&parser.ahead(0).spelling)
        };
        if self.at == start.token && is_outside(self) {
            return false;
        }
        if !self.give_back(previous, start, Self::starts_declaration) {
            self.skip(start, self.next_in_braces(start, Self::starts_declaration));
        }
        !is_outside(self)
    }

    /// The first token after the error at which `starts` holds, unless the braces around `start` end before.
    fn next_in_braces(&self, start: Start, starts: fn(&Self, usize) -> bool) -> usize {
        let failed = self.at.max(start.token + 1);
        let (mut end, mut depth) = (start.token, 0usize);
        let is_inside = |index: usize, depth: usize| depth > 0 && self.is_inner_variable(start, index);
        while !self.stops_at(end)
            && (end == start.token || !self.starts_declaration(end) || is_inside(end, depth))
        {
            match self.token(end).spelling {
                // The outputs of a branch and the transitions of a group go with it.
                _ if end >= failed && starts(self, end) && !(depth > 0 && self.is_indented(start, end)) => {
                    break;
                }
                "}" if depth == 0 => break,
                "}" => depth -= 1,
                "{" => depth += 1,
                _ => {}
            }
            end += 1;
        }
        end
    }

    /// Skips the broken transition at `start`. False if that also ends the state.
    pub(super) fn skip_transition(&mut self, previous: Start, start: Start) -> bool {
        let end = self.next_in_braces(start, Self::starts_transition);
        if end >= self.at.max(start.token + 1) && self.give_back(previous, start, Self::starts_transition) {
            return true;
        }
        self.skip(start, end);
        !self.stops_at(end) && !self.starts_declaration(end)
    }

    /// A line that breaks off, as `const N =` does, takes the first word of the next for a name, and the
    /// error comes after that word. An editor gets the next line back. The checker does not, since it would
    /// then report other errors.
    fn give_back(&mut self, previous: Start, start: Start, starts: fn(&Self, usize) -> bool) -> bool {
        let word = self.at.saturating_sub(1);
        let taker = if word < start.token { previous } else { start };
        let is_taken = word > taker.token && self.token(word).kind == Kind::Name && starts(self, word);
        (is_taken && self.reader == Reader::Editor).then(|| self.skip(taker, word)).is_some()
    }

    /// Makes an error node from `start` up to the token `end`. What was read of it stays, unless that went
    /// past `end`, and so do the transitions in the rest.
    pub(super) fn skip(&mut self, start: Start, end: usize) {
        if self.at > end {
            self.builder.rewind(start.checkpoint);
            self.at = start.token;
        }
        let next = self.tokens[end];
        self.tokens[end] = Lexeme { kind: Kind::End, spelling: "", ..next };
        while self.at < end {
            let kind = self.ahead(0).kind;
            if kind == Kind::Name && self.starts_transition(self.at) {
                // An error here may only be an echo of the first.
                let _ = self.transition();
            } else {
                self.take_as(kind);
            }
        }
        self.tokens[end] = next;
        self.builder.node(start.checkpoint, Kind::Error);
    }
}
