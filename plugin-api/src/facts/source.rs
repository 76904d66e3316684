//! A function's LLVM IR, and what instruction selection made of it.

use crate::facts::FactTable;
use crate::ir::{
    Block, Constant, DebugOperand, Expression, Inst, InstrRef, Label, Loc, Reg, Scope, Slot, Sym,
    Var,
};
use crate::{Fact, Formula, Result, ShortList};
use serde::{Deserialize, Serialize};

/// A function's IR, reduced to data flow, order and debug records.
///
/// Before `isel` a pass edits the records with [`Self::edit_records`], and publishes the result.
/// LLVM takes nothing else from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceFunction {
    /// Its parameters.
    pub parameters: Vec<SourceParameter>,
    /// Its blocks, in order.
    pub blocks: Vec<SourceBlock>,
}

impl Fact for SourceFunction {
    const NAME: &'static str = "source-function";
}

impl SourceFunction {
    /// Removes the records that are not `kept`, and puts each new one just before the instruction
    /// that it comes with.
    pub fn edit_records(
        &mut self,
        kept: impl Fn(&SourceRecord) -> bool,
        new: Vec<(u32, SourceRecord)>,
    ) {
        let all = self.blocks.iter_mut().flat_map(|block| &mut block.instructions);
        let mut all: Vec<_> = all.map(|instruction| &mut instruction.records).collect();
        all.iter_mut().for_each(|records| records.retain(&kept));
        new.into_iter().for_each(|(before, record)| all[before as usize].push(record));
    }
}

/// What passes published about this function at the previous IR stage, and about each function that
/// has since been inlined into it. Ids are not kept between IR stages, so this translates them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Captures {
    /// The functions.
    pub functions: Vec<Capture>,
    /// Their copies in this one.
    pub copies: Vec<CapturedCopy>,
}

impl Fact for Captures {
    const NAME: &'static str = "captures";
}

/// One function at the previous IR stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    /// The name and bytes of each fact that passes published.
    pub facts: Vec<(String, Vec<u8>)>,
    /// What each entry of its [`Metadata::symbols`](crate::ir::Metadata::symbols) has become.
    pub globals: Vec<SourceValue>,
}

impl Capture {
    /// Decodes the fact of type `T`, if it was published.
    pub fn fact<T: Fact>(&self) -> Result<Option<T>> {
        let mut table = FactTable::default();
        for (name, bytes) in self.facts.iter().filter(|fact| fact.0 == T::NAME) {
            table.set_encoded(name, bytes.clone());
        }
        table.decode()
    }
}

/// A captured function itself, or an inlined copy of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CapturedCopy {
    /// Its position in [`Captures::functions`].
    pub function: u32,
    /// Its outermost scope.
    pub scope: Scope,
    /// By [`Var`] at the capture, the variable now, or [`Var::NONE`].
    pub variables: Vec<Var>,
}

/// By position in [`Captures::copies`] and shadow, the optimiser's pass that took its value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Culprits(pub std::collections::BTreeMap<(u32, u32), String>);

impl Fact for Culprits {
    const NAME: &'static str = "culprits";
}

/// By parameter of the IR function, whether the function is local and gets only constants for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConstantParameters(pub Vec<bool>);

impl Fact for ConstantParameters {
    const NAME: &'static str = "constant-parameters";
}

/// The registers in which the [`ConstantParameters`] arrive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConstantArguments(pub Vec<Reg>);

impl Fact for ConstantArguments {
    const NAME: &'static str = "constant-arguments";
}

/// A parameter of the IR function.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceParameter {
    /// The width of an integer, pointer or floating-point parameter, else 0.
    pub bits: u32,
    /// Whether it points to a copy on the stack.
    pub byval: bool,
    /// The first and the end of the bytes behind it that the function writes before it reads them.
    #[serde(default)]
    pub overwritten: (u32, u32),
    /// At `optimised`: whether nothing reads it, and yet no call in the module leaves it undefined.
    #[serde(default)]
    pub is_spare: bool,
}

/// A block of the IR function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceBlock {
    /// Its name or number.
    pub name: Sym,
    /// The machine blocks that selection made of it, in layout order.
    pub selected: Vec<Block>,
    /// Its instructions, without calls of debug intrinsics, which count as records.
    pub instructions: Vec<SourceInstruction>,
}

/// An IR instruction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceInstruction {
    /// The debug records that stand before it.
    pub records: Vec<SourceRecord>,
    /// Its opcode as IR prints it, such as `sext`. An `icmp` has its predicate: `icmp slt`.
    pub opcode: Sym,
    /// The width of an integer, pointer or floating-point result, else 0.
    pub bits: u32,
    /// Its operands in LLVM's order, without blocks: a call's callee is last. Before `isel`, a
    /// `switch` has the value of each case too.
    pub operands: ShortList<SourceValue, 2>,
    /// Its location.
    pub location: Loc,
    /// Whether LLVM has moved or repeated it, so that the shadows and stores around it are not those of its line.
    pub is_displaced: bool,
    /// Whether it is a volatile or atomic access.
    pub ordered: bool,
    /// The stack object of a static `alloca`.
    pub slot: Slot,
    /// The bytes that the constant indices of a `getelementptr` add, if its layout is known.
    /// In a live compile, also the one index of an `extractvalue` or `insertvalue`.
    pub offset: Option<i64>,
    /// If it also has variable indices: by index, the bytes that each unit adds beyond `offset`.
    pub strides: Vec<i64>,
    /// Before `isel`: a terminator's successors, or the block of each operand of a `phi`.
    pub blocks: Vec<Block>,
    /// At `pre-isel`: its index at `optimised`, if it was there with the same location.
    pub origin: Option<u32>,
    /// Before `isel`: what it does with memory.
    pub memory: MemoryUse,
}

/// What an instruction does with memory, as far as the optimiser can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryUse {
    /// Whether it may write any.
    pub writes: bool,
    /// The bytes that a store, `memset` or `memcpy` writes, or 0.
    pub stored: u32,
    /// Whether a call may read all memory whose address has escaped.
    pub reads_escaped: bool,
    /// A bit for each of a call's first arguments, through which it may read what is there now.
    pub reads: u32,
    /// A bit for each of them that it may keep, so that it has escaped.
    pub keeps: u32,
}

/// An operand in the IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SourceValue {
    /// The result of an instruction, counted through the whole function from 0.
    Instruction(u32),
    /// A parameter, by position.
    Parameter(u32),
    /// An integer, floating-point or null constant.
    Constant(Constant),
    /// The address of a global, plus an offset.
    Global(Sym, i64),
    /// `undef` or `poison`.
    Undef,
    /// Any other constant.
    Other,
}

/// A debug record, or the call of a debug intrinsic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceRecord {
    /// What it says.
    pub kind: RecordKind,
    /// A variable's operands.
    pub operands: ShortList<SourceValue, 1>,
    /// A variable's expression.
    pub expression: Expression,
    /// Its location.
    pub location: Loc,
    /// The memory that a `#dbg_assign` is about, unless that is gone. An address with an offset in
    /// its expression is [`SourceValue::Other`].
    pub address: SourceValue,
    /// Whether a `#dbg_assign` no longer follows its store.
    pub is_detached: bool,
    /// Before `isel`: its index among the records that came from LLVM. A new one has none.
    pub origin: Option<u32>,
}

impl SourceRecord {
    /// A new record.
    pub fn new(
        kind: RecordKind,
        operands: impl IntoIterator<Item = SourceValue>,
        expression: Expression,
        location: Loc,
    ) -> Self {
        let operands = operands.into_iter().collect();
        Self {
            kind,
            operands,
            expression,
            location,
            address: SourceValue::Undef,
            is_detached: false,
            origin: None,
        }
    }
}

/// What a debug record says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RecordKind {
    /// `#dbg_value`
    Value(Var),
    /// `#dbg_declare`
    Declare(Var),
    /// `#dbg_assign`, whose variable LLVM may describe by its memory instead.
    Assign(Var),
    /// `#dbg_label`
    Label(Label),
    /// A `#dbg_value` of a numbered variable that no debugger sees. It follows a value through LLVM's
    /// passes, and its location tells the inlined copies apart. From `isel` on it is an ordinary
    /// variable, called [`Self::SHADOW`].
    Shadow(u32),
}

impl RecordKind {
    /// The name of each shadow's variable.
    pub const SHADOW: &'static str = "mirpipe.shadow";

    /// The source variable that it is about.
    pub fn var(self) -> Option<Var> {
        match self {
            Self::Value(var) | Self::Declare(var) | Self::Assign(var) => Some(var),
            _ => None,
        }
    }
}

/// How numbered values were computed when they were selected, for the time when LLVM has dropped
/// the instruction or its number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definitions(pub Vec<Definition>);

impl Fact for Definitions {
    const NAME: &'static str = "definitions";
}

/// One numbered value in terms of others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The value.
    pub defines: InstrRef,
    /// What it is, zero-extended. The virtual register `%i` stands for `inputs[i]`. It names no
    /// other register and no stack object, and loads nothing.
    pub value: Formula,
    /// The values that it is computed from.
    pub inputs: ShortList<InstrRef, 4>,
}

/// Assignments that stand before their registers' definitions. A `DBG_VALUE` cannot, so each is in
/// the function as an undefined value, which a pass that makes references may replace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EarlyValues(pub Vec<EarlyValue>);

impl Fact for EarlyValues {
    const NAME: &'static str = "early-values";
}

/// What one undefined value stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlyValue {
    /// Its block.
    pub block: Block,
    /// The next instruction that is not a debug instruction, or [`Inst::NONE`].
    pub before: Inst,
    /// Its location.
    pub location: Loc,
    /// The variable.
    pub var: Var,
    /// The expression, in the form of a list.
    pub expression: Expression,
    /// The operands. A physical register means what it held on entry to the function.
    pub operands: Vec<DebugOperand>,
}
