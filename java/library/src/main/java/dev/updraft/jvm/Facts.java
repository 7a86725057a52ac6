package dev.updraft.jvm;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.IincInsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.TypeInsnNode;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.BasicInterpreter;
import org.objectweb.asm.tree.analysis.BasicValue;
import org.objectweb.asm.tree.analysis.Interpreter;
import uk.ac.manchester.tornado.api.KernelContext;

/** What each instruction of one method does to {@link Fact}s, and adds to {@link #effects}. */
final class Facts extends Interpreter<Fact> {
    /** Gives the type of each instruction's result. */
    private static final BasicInterpreter TYPES = new BasicInterpreter();

    private static final BasicValue ANY = BasicValue.UNINITIALIZED_VALUE;
    private static final Fact NO_INDEX = Fact.of(1, Polynomial.constant(0), false);
    private static final Fact STATICS = new Fact(1, null, List.of("static"), Fact.STATIC, null, false, false);

    /** Replaced once the facts have settled, so that guesses on the way there leave no trace. */
    Effects effects = new Effects();

    private final Analysis analysis;
    private final Code code;
    private final List<Fact> arguments;
    private int nextArgument;

    Facts(Analysis analysis, Code code, List<Fact> arguments) {
        super(Opcodes.ASM9);
        this.analysis = analysis;
        this.code = code;
        this.arguments = arguments;
    }

    @Override
    public @Nullable Fact newValue(@Nullable Type type) {
        return Type.VOID_TYPE.equals(type) ? null : Fact.opaque(type == null ? 1 : type.getSize());
    }

    @Override
    public Fact newParameterValue(boolean isInstanceMethod, int local, Type type) {
        return arguments.get(nextArgument++).resized(type.getSize());
    }

    @Override
    public Fact newOperation(AbstractInsnNode insn) throws AnalyzerException {
        int opcode = insn.getOpcode();
        BasicValue type = TYPES.newOperation(insn);
        if (insn instanceof FieldInsnNode field) {
            return readField(STATICS, field.owner + "." + field.name, type);
        }
        if (insn instanceof TypeInsnNode allocation) {
            return new Fact(1, null, null, 0, ClassFiles.load(allocation.desc, code.owner), false, false);
        }
        Long constant = null;
        if (opcode >= Opcodes.ICONST_M1 && opcode <= Opcodes.LCONST_1) {
            constant = (long) opcode - (opcode >= Opcodes.LCONST_0 ? Opcodes.LCONST_0 : Opcodes.ICONST_0);
        } else if (insn instanceof IntInsnNode push) {
            constant = (long) push.operand;
        } else if (insn instanceof LdcInsnNode ldc && (ldc.cst instanceof Integer || ldc.cst instanceof Long)) {
            constant = ((Number) ldc.cst).longValue();
        }
        return constant == null
                ? Fact.opaque(type.getSize())
                : Fact.of(type.getSize(), Polynomial.constant(constant), false);
    }

    @Override
    public Fact copyOperation(AbstractInsnNode insn, Fact value) {
        return value;
    }

    @Override
    public @Nullable Fact unaryOperation(AbstractInsnNode insn, Fact value) throws AnalyzerException {
        BasicValue type = TYPES.unaryOperation(insn, ANY);
        Polynomial integer = value.integer();
        if (insn instanceof FieldInsnNode field) {
            if (type == null) {
                write(STATICS, NO_INDEX, field.owner + "." + field.name, value);
                return null;
            }
            if (field.owner.equals(Type.getInternalName(KernelContext.class))) {
                analysis.noteThreadId(effects, field.name.startsWith("global"));
                return new Fact(1, null, null, 0, null, true, false);
            }
            return readField(value, field.name, type);
        }
        if (type == null) {
            return null;
        }
        return switch (insn.getOpcode()) {
            case Opcodes.CHECKCAST -> value;
            case Opcodes.I2L, Opcodes.L2I -> value.resized(type.getSize());
            case Opcodes.IINC ->
                value.withInteger(
                        integer == null ? null : integer.plus(((IincInsnNode) insn).incr, Polynomial.constant(1)));
            case Opcodes.INEG, Opcodes.LNEG ->
                value.withInteger(integer == null ? null : integer.times(Polynomial.constant(-1)));
            case Opcodes.ARRAYLENGTH -> field(value, "length", type);
            default -> derived(type.getSize(), List.of(value));
        };
    }

    @Override
    public @Nullable Fact binaryOperation(AbstractInsnNode insn, Fact left, Fact right) throws AnalyzerException {
        int opcode = insn.getOpcode();
        BasicValue type = TYPES.binaryOperation(insn, ANY, ANY);
        if (insn instanceof FieldInsnNode field) {
            write(left, NO_INDEX, field.name, right);
        }
        if (type == null) {
            return null;
        }
        if (opcode >= Opcodes.IALOAD && opcode <= Opcodes.SALOAD) {
            effects.access(left, right, opcode == Opcodes.AALOAD ? "[]" : "", false);
            return left.child(right, type.getSize(), opcode == Opcodes.AALOAD);
        }
        Polynomial a = left.integer();
        Polynomial b = right.integer();
        Fact result = derived(type.getSize(), List.of(left, right));
        if (a == null || b == null) {
            return result;
        }
        return switch (opcode) {
            case Opcodes.IADD, Opcodes.LADD -> result.withInteger(a.plus(1, b));
            case Opcodes.ISUB, Opcodes.LSUB -> result.withInteger(a.plus(-1, b));
            case Opcodes.IMUL, Opcodes.LMUL -> result.withInteger(a.times(b));
            case Opcodes.ISHL, Opcodes.LSHL -> {
                long distance = b.constantOr(-1);
                boolean known = distance > 0 && distance < Integer.SIZE;
                yield known ? result.withInteger(a.times(Polynomial.constant(1L << distance))) : result;
            }
            case Opcodes.IDIV, Opcodes.LDIV -> result.withInteger(quotient(a, b, result));
            case Opcodes.IREM, Opcodes.LREM ->
                result.withInteger(a.plus(-1, quotient(a, b, result).times(b)));
            default -> result;
        };
    }

    /** Names a quotient, so that it cancels where a flat index is split into a row and a column and put together. */
    private static Polynomial quotient(Polynomial a, Polynomial b, Fact result) {
        return Polynomial.unknown((result.varies() ? Fact.STEPPED : "") + "quotient " + Objects.hash(a, b));
    }

    @Override
    public @Nullable Fact ternaryOperation(AbstractInsnNode insn, Fact array, Fact index, Fact value) {
        write(array, index, insn.getOpcode() == Opcodes.AASTORE ? "[]" : "", value);
        return null;
    }

    @Override
    public @Nullable Fact naryOperation(AbstractInsnNode insn, List<? extends Fact> values) throws AnalyzerException {
        BasicValue type = TYPES.naryOperation(insn, List.of());
        List<Fact> given = List.copyOf(values);
        Fact result = null;
        if (insn instanceof MethodInsnNode call) {
            Callee callee = Callee.of(call, code.owner);
            Effects called = callee == null ? Analysis.unknown(given) : analysis.call(callee, given);
            effects.addAll(called);
            result = called.result;
        } else {
            // A lambda, a concatenation or a new array of arrays. A lambda's body is unknown code when it is called.
            given.forEach(value -> effects.escaped |= value.roots());
        }
        return type == null ? null : result == null ? derived(type.getSize(), given) : result.resized(type.getSize());
    }

    @Override
    public void returnOperation(AbstractInsnNode insn, Fact value, Fact expected) {
        effects.result = effects.result == null ? value : effects.result.or(value);
    }

    @Override
    public Fact merge(Fact known, Fact incoming) {
        return known.equals(incoming) ? known : known.or(incoming);
    }

    private Fact readField(Fact holder, String name, BasicValue type) {
        effects.access(holder, NO_INDEX, name, false);
        return field(holder, name, type);
    }

    private Fact field(Fact holder, String name, BasicValue type) {
        Fact value = holder.child(new Fact.Field(name), type.getSize(), type.isReference());
        Polynomial unknown = value.integer();
        if (unknown != null && holder.isReachedByFields()) {
            unknown.terms()
                    .keySet()
                    .forEach(product -> effects.define(product.getFirst(), new Unknown.Field(holder, name)));
        }
        return value;
    }

    private void write(Fact holder, Fact index, String field, Fact value) {
        effects.access(holder, index, field, true);
        effects.escaped |= value.roots();
        if (holder.isShared() && value.isShared()) {
            // What was reached by one way can now be reached, and written, by another.
            effects.written |= value.roots();
        }
    }

    /** Returns a value of which nothing is known but what it was computed from. */
    static Fact derived(int size, List<Fact> inputs) {
        boolean varies = inputs.stream().anyMatch(Fact::varies);
        return new Fact(size, null, null, 0, null, varies, inputs.stream().anyMatch(Fact::loaded));
    }
}
