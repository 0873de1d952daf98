//! Constants, parameters, types and functions, which may be declared in any order.

use std::sync::Arc;

use sparring_model::diagnostic::Diagnostic;
use sparring_model::types::{EnumType, RecordType, Type, UnionType};
use sparring_model::value::Value;

use super::Checker;
use super::types::BUILT_IN;
use crate::lang::ast::{self, Item, ItemKind, Name};
use crate::lang::declarations::literal;
use crate::lang::eval::{Env, SMALL_BULK, keep_bounds};
use crate::lang::ir::{Expr, Function, Op, Parameter};
use crate::lang::parameters::{bind, given};
use crate::lang::rewrite::{equal, node};
use crate::lang::source::Span;

/// Bounds chains of names that are used before their declaration, and so the stack.
const MAX_FORWARD: usize = 24;
/// Bounds the [`Value::bulk`] of all constants together.
const MAX_CONSTANTS: usize = 256 << 20;

#[derive(Clone)]
pub(super) enum Global {
    Unchecked,
    Checking,
    /// Its error has been reported.
    Broken,
    Value(Op, Type),
    Type(Type),
    Function(usize),
}

impl<'a> Checker<'a> {
    pub(super) fn check_globals(&mut self, items: &'a [Item]) {
        let mut names = Vec::new();
        for item in items {
            match &item.kind {
                ItemKind::Var { .. } => self.declared_variables.push(&item.name.text),
                ItemKind::Procedure { .. } => drop(self.procedures.entry(&item.name.text).or_insert(item)),
                ItemKind::Const { .. }
                | ItemKind::Param { .. }
                | ItemKind::Alias(_)
                | ItemKind::Enum(_)
                | ItemKind::Union(_)
                | ItemKind::Record(_)
                | ItemKind::Function { .. } => {
                    self.globals.entry(&item.name.text).or_insert((item, Global::Unchecked));
                }
                _ => continue,
            }
            names.push(&item.name);
            if let ItemKind::Enum(variants) = &item.kind {
                variants
                    .iter()
                    .for_each(|variant| self.variants.entry(&variant.text).or_default().push(&item.name));
            }
            if let ItemKind::Union(variants) = &item.kind {
                for variant in variants {
                    let all =
                        if variant.values.is_empty() { &mut self.variants } else { &mut self.constructors };
                    all.entry(&variant.name.text).or_default().push(&item.name);
                }
            }
        }
        self.distinct(names.iter().copied(), "name");
        for name in names {
            if let Some(Global::Type(ty)) = self.global(name) {
                self.complete(&ty, name.span);
            }
        }
        self.review_unions();
    }

    /// What `name` stands for, if it is declared at the top level.
    pub(super) fn global(&mut self, name: &Name) -> Option<Global> {
        let (index, _, (item, known)) = self.globals.get_full(name.text.as_str())?;
        let item = *item;
        match known {
            Global::Unchecked if self.depth < MAX_FORWARD => {}
            Global::Unchecked => {
                self.error(name.span, format!("more than the limit of {MAX_FORWARD} names in a row are used before they are declared"));
                return Some(Global::Broken);
            }
            Global::Checking => {
                let help = "only an enum can hold itself, as in `enum Tree { leaf, node(Tree, Tree) }`";
                let help = matches!(item.kind, ItemKind::Record(_) | ItemKind::Alias(_)).then_some(help);
                self.explain(name.span, format!("`{}` is defined in terms of itself", name.text), |error| {
                    help.into_iter().fold(error, Diagnostic::help)
                });
                return Some(Global::Broken);
            }
            known => return Some(known.clone()),
        }
        self.globals[index].1 = Global::Checking;
        self.depth += 1;
        let outer = std::mem::take(&mut self.scope);
        let global = self.define(index, item);
        self.scope = outer;
        self.depth -= 1;
        self.globals[index].1 = global.clone();
        Some(global)
    }

    fn define(&mut self, index: usize, item: &Item) -> Global {
        let name = item.name.text.clone();
        let ty = match &item.kind {
            ItemKind::Const { ty, value } => {
                let ty = ty.as_ref().map(|ty| self.ty(ty));
                return self
                    .constant(value, ty.as_ref())
                    .filter(|(value, _)| self.has_room_for(value, item.name.span))
                    .map_or(Global::Broken, |(value, ty)| Global::Value(Op::Const(value), ty));
            }
            ItemKind::Param { ty, default, constraint } => {
                let ty = self.ty(ty);
                if ty.any(&mut |part| *part == Type::TIME) {
                    self.error(item.name.span, "a parameter can be a `duration`, but no `time`");
                }
                self.declare(&Name { text: String::new(), span: item.name.span }, ty.clone());
                let default = default.as_ref().map(|default| self.typed(default, &ty));
                self.scope.locals[0].name.clone_from(&name);
                let constraint = constraint.as_ref().map(|constraint| self.typed(constraint, &Type::Bool));
                let parameter = Parameter { name, ty: ty.clone(), default, constraint, span: item.name.span };
                if self.is_composed || self.frames.used.contains(item.name.text.as_str()) {
                    return self.bind_now(parameter);
                }
                self.program.parameters.push(parameter);
                return Global::Value(Op::Parameter(self.program.parameters.len() - 1), ty);
            }
            ItemKind::Function { params, result, body } => return self.function(index, params, result, body),
            ItemKind::Alias(ty) => self.ty(ty),
            ItemKind::Enum(variants) if variants.is_empty() => {
                self.error(item.name.span, "an enum needs at least one variant");
                Type::Unknown
            }
            ItemKind::Enum(variants) => {
                self.distinct(variants, "variant");
                let enumeration =
                    Arc::new(EnumType::new(name, variants.iter().map(|each| each.text.clone())));
                self.program.enums.push(enumeration.clone());
                Type::Enum(enumeration)
            }
            ItemKind::Union(_) => {
                let union = Arc::new(UnionType::new(&name));
                self.program.unions.push(union.clone());
                Type::Union(union)
            }
            ItemKind::Record(fields) => {
                self.distinct(fields.iter().map(|(field, _)| field), "field");
                let fields =
                    fields.iter().map(|(field, ty)| (field.text.as_str().into(), self.ty(ty))).collect();
                Type::Record(Arc::new(RecordType { name, fields }))
            }
            _ => return Global::Broken,
        };
        if BUILT_IN.contains(&item.name.text.as_str()) {
            self.error(item.name.span, format!("`{}` is a built-in type", item.name.text));
        }
        Global::Type(self.limited(ty, item.name.span))
    }

    /// Reports it if a further constant passes their limit.
    fn has_room_for(&mut self, value: &Value, span: Span) -> bool {
        let earlier = self.globals.values().map(|(_, global)| match global {
            Global::Value(Op::Const(value), _) => value.bulk(),
            _ => 0,
        });
        let has_room = value.bulk() < SMALL_BULK || earlier.sum::<usize>() + value.bulk() <= MAX_CONSTANTS;
        if !has_room {
            self.error(
                span,
                format!("the constants take more than the limit of {} MiB", MAX_CONSTANTS >> 20),
            );
        }
        has_room
    }

    /// Makes a parameter a constant. It stays in the program's list, where it takes only that value.
    fn bind_now(&mut self, mut parameter: Parameter) -> Global {
        let (ty, span) = (parameter.ty.clone(), parameter.span);
        if !self.errors.is_empty() {
            return Global::Broken;
        }
        let setting = given(&self.options.settings, &parameter.name);
        let value = match bind(Env::new(&self.program, &[], &[]), &parameter, setting, None) {
            Ok(value) => Expr::constant(value, span),
            Err(error) => {
                self.errors.extend(error.diagnostics);
                return Global::Broken;
            }
        };
        if let Op::Const(value) = &value.op {
            self.program
                .restated
                .push((span, format!("const {}: {ty} = {}", parameter.name, literal(value, &ty))));
        }
        parameter.constraint = Some(Expr { span, ..equal(node(Op::Local(0), []), value.clone()) });
        parameter.default = Some(value.clone());
        self.program.parameters.push(parameter);
        Global::Value(value.op, ty)
    }

    fn function(
        &mut self,
        global: usize,
        params: &[(Name, ast::Type)],
        result: &ast::Type,
        body: &ast::Expr,
    ) -> Global {
        self.distinct(params.iter().map(|(name, _)| name), "parameter");
        let types: Vec<Type> = params.iter().map(|(_, ty)| self.ty(ty)).collect();
        let result = self.ty(result);
        for ((name, _), ty) in params.iter().zip(&types) {
            self.declare(name, ty.clone());
        }
        // Known before its body, so that it can call itself.
        let index = self.program.functions.len();
        self.program.functions.push(Function {
            name: self.globals[global].0.name.text.clone(),
            params: types,
            result: result.clone(),
            body: None,
            depth: body.depth + 1,
        });
        self.globals[global].1 = Global::Function(index);
        self.program.functions[index].body = Some(self.typed(body, &result));
        Global::Function(index)
    }

    /// Evaluates `expr` now. `None` after an error.
    pub(super) fn constant(&mut self, expr: &ast::Expr, ty: Option<&Type>) -> Option<(Value, Type)> {
        let (value, found) = self.exact_constant(expr, ty)?;
        let bounds = ty.or(Some(&found).filter(|_| !value.is_wide()));
        if let Some(Err(fault)) = bounds.map(|ty| keep_bounds(ty, &value, expr.span)) {
            if self.errors.is_empty() {
                self.error(fault.span, fault.message);
            }
            return None;
        }
        Some((value, found))
    }

    /// Like [`Checker::constant`], without a check of its bounds.
    pub(super) fn exact_constant(&mut self, expr: &ast::Expr, ty: Option<&Type>) -> Option<(Value, Type)> {
        let before = self.errors.len();
        let (checked, ty) = self.annotated(expr, ty);
        let mut is_broken = self.errors.len() > before || ty == Type::Unknown;
        checked.walk(&mut |part| is_broken |= matches!(part.op, Op::Broken));
        if is_broken {
            return None;
        }
        if checked.reads != 0 || checked.reads_variables() {
            self.error(
                expr.span,
                "this must be known when the model loads, so it cannot use a variable or a local name",
            );
            return None;
        }
        let mut parameter = None;
        checked.walk(&mut |part| {
            parameter = parameter.or(matches!(part.op, Op::Parameter(_)).then_some(part.span))
        });
        if let Some(span) = parameter {
            self.explain(span, "a parameter cannot be used in a constant or a type", |error| {
                error.help("use it in a guard or a function instead")
            });
            return None;
        }
        match Env::new(&self.program, &[], &[]).eval(&checked) {
            Ok(value @ Value::Big(_)) if ty == Type::INT => Some((value, Type::WIDEST)),
            Ok(value) => Some((value, ty)),
            Err(_) if !self.errors.is_empty() => None,
            Err(fault) => {
                self.error(fault.span, fault.message);
                None
            }
        }
    }
}
