package dev.updraft.jvm;

import dev.updraft.jvm.Effects.Element;
import dev.updraft.jvm.Effects.Trait;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ConstantDynamic;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.IincInsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.TypeInsnNode;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.BasicInterpreter;
import org.objectweb.asm.tree.analysis.BasicValue;
import org.objectweb.asm.tree.analysis.Frame;
import org.objectweb.asm.tree.analysis.Interpreter;
import uk.ac.manchester.tornado.api.KernelContext;

/** What each instruction of one method does to {@link Fact}s, and adds to {@link #effects}. */
final class Facts extends Interpreter<Fact> {
    /** Gives the type of each instruction's result. */
    private static final BasicInterpreter TYPES = new BasicInterpreter();

    private static final BasicValue ANY = BasicValue.UNINITIALIZED_VALUE;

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
    public Fact newExceptionValue(TryCatchBlockNode block, Frame<Fact> handler, Type type) {
        return Fact.shared(null);
    }

    @Override
    public Fact newOperation(AbstractInsnNode insn) throws AnalyzerException {
        int opcode = insn.getOpcode();
        BasicValue type = TYPES.newOperation(insn);
        if (insn instanceof FieldInsnNode field) {
            return read(null, field, type);
        }
        if (insn instanceof TypeInsnNode allocation) {
            return new Fact(1, null, null, Fact.Origin.FRESH, ClassFiles.load(allocation.desc, code.owner));
        }
        Long constant = null;
        if (opcode >= Opcodes.ICONST_M1 && opcode <= Opcodes.LCONST_1) {
            constant = (long) opcode - (opcode >= Opcodes.LCONST_0 ? Opcodes.LCONST_0 : Opcodes.ICONST_0);
        } else if (insn instanceof IntInsnNode push) {
            constant = (long) push.operand;
        } else if (insn instanceof LdcInsnNode ldc && (ldc.cst instanceof Integer || ldc.cst instanceof Long)) {
            constant = ((Number) ldc.cst).longValue();
        } else if (insn instanceof LdcInsnNode ldc && ldc.cst instanceof ConstantDynamic) {
            effects.traits.add(Trait.UNKNOWN_CODE);
        }
        return Fact.of(type.getSize(), constant == null ? null : Polynomial.constant(constant));
    }

    @Override
    public Fact copyOperation(AbstractInsnNode insn, Fact value) {
        return value;
    }

    @Override
    public @Nullable Fact unaryOperation(AbstractInsnNode insn, Fact value) throws AnalyzerException {
        BasicValue type = TYPES.unaryOperation(insn, ANY);
        if (insn instanceof FieldInsnNode field) {
            if (type != null) {
                return read(value, field, type);
            }
            write(null, field, value);
        }
        if (insn.getOpcode() == Opcodes.MONITORENTER) {
            effects.traits.add(Trait.IDENTITY);
        }
        if (type == null) {
            return null;
        }
        if (insn.getOpcode() == Opcodes.CHECKCAST) {
            return value;
        }
        if (insn.getOpcode() == Opcodes.ARRAYLENGTH) {
            Place array = value.place();
            return Fact.of(1, array != null && array.isSingle() ? Polynomial.of(new Unknown.Length(array)) : null);
        }
        Polynomial a = value.integer();
        return Fact.of(
                type.getSize(),
                a == null
                        ? null
                        : switch (insn.getOpcode()) {
                            case Opcodes.I2L, Opcodes.L2I -> a;
                            case Opcodes.IINC -> a.plus(((IincInsnNode) insn).incr, Polynomial.constant(1));
                            case Opcodes.INEG, Opcodes.LNEG -> a.times(Polynomial.constant(-1));
                            default -> null;
                        });
    }

    @Override
    public @Nullable Fact binaryOperation(AbstractInsnNode insn, Fact left, Fact right) throws AnalyzerException {
        int opcode = insn.getOpcode();
        BasicValue type = TYPES.binaryOperation(insn, ANY, ANY);
        if (insn instanceof FieldInsnNode field) {
            write(left, field, right);
        }
        if (opcode == Opcodes.IF_ACMPEQ || opcode == Opcodes.IF_ACMPNE) {
            effects.traits.add(Trait.IDENTITY);
        }
        if (type == null) {
            return null;
        }
        if (opcode >= Opcodes.IALOAD && opcode <= Opcodes.SALOAD) {
            effects.access(left, Element.atOpcode(opcode - Opcodes.IALOAD), right.integer(), false);
            Place array = analysis.changes(Element.REFERENCE) ? null : left.place();
            return opcode == Opcodes.AALOAD
                    ? left.child(array == null ? null : new Place.InArray(array, right.integer()))
                    : Fact.opaque(type.getSize());
        }
        Polynomial a = left.integer();
        Polynomial b = right.integer();
        return Fact.of(type.getSize(), a == null || b == null ? null : combine(opcode, a, b));
    }

    private static @Nullable Polynomial combine(int opcode, Polynomial a, Polynomial b) {
        return switch (opcode) {
            case Opcodes.IADD, Opcodes.LADD -> a.plus(1, b);
            case Opcodes.ISUB, Opcodes.LSUB -> a.plus(-1, b);
            case Opcodes.IMUL, Opcodes.LMUL -> a.times(b);
            case Opcodes.ISHL, Opcodes.LSHL -> {
                long distance = b.constantOr(-1);
                yield distance > 0 && distance < Integer.SIZE ? a.times(Polynomial.constant(1L << distance)) : null;
            }
            case Opcodes.IDIV -> Polynomial.of(new Unknown.Quotient(a, b));
            case Opcodes.IREM ->
                a.plus(-1, Polynomial.of(new Unknown.Quotient(a, b)).times(b));
            default -> null;
        };
    }

    @Override
    public @Nullable Fact ternaryOperation(AbstractInsnNode insn, Fact array, Fact index, Fact value) {
        effects.access(array, Element.atOpcode(insn.getOpcode() - Opcodes.IASTORE), index.integer(), true);
        effects.store(value);
        return null;
    }

    @Override
    public @Nullable Fact naryOperation(AbstractInsnNode insn, List<? extends Fact> values) throws AnalyzerException {
        BasicValue type = TYPES.naryOperation(insn, List.of());
        List<Fact> given = List.copyOf(values);
        Effects called = new Effects();
        if (insn instanceof MethodInsnNode call) {
            Callee callee = Callee.of(call, code.owner);
            called = callee == null ? Analysis.unknown() : analysis.call(callee, given);
            if (Halves.isTakenByValue(call)) {
                effects.traits.add(Effects.Trait.HALVES);
            }
        } else if (insn instanceof InvokeDynamicInsnNode site) {
            called = KnownCalls.of(site, given);
        }
        effects.addAll(called);
        return type == null
                ? null
                : called.result == null ? Fact.opaque(type.getSize()) : called.result.resized(type.getSize());
    }

    @Override
    public void returnOperation(AbstractInsnNode insn, Fact value, Fact expected) {
        // Two calls may return from different trips of a loop, which would then be taken for one.
        boolean fromLoop = value.integer() != null
                && value.integer()
                        .unknowns()
                        .anyMatch(unknown -> unknown instanceof Unknown.Trips trips
                                && trips.loop().code().equals(code));
        Fact returned = fromLoop ? Fact.opaque(value.size()) : value;
        effects.result = effects.result == null ? returned : effects.result.or(returned);
    }

    @Override
    public Fact merge(Fact known, Fact incoming) {
        return known.equals(incoming) ? known : known.or(incoming);
    }

    /** Reads a field. A static one has no holder. */
    private Fact read(@Nullable Fact holder, FieldInsnNode field, BasicValue type) {
        Member member = member(field);
        if (member == null) {
            return Fact.opaque(type.getSize());
        }
        if (holder != null && member.field.getDeclaringClass() == KernelContext.class) {
            KnownCalls.noteThreadId(effects, field.name);
            effects.contexts.add(holder);
            return Fact.opaque(1);
        }
        effects.access(holder, member, null, false);
        boolean isKnown = (holder == null || holder.place() != null) && !analysis.changes(member);
        Place place = isKnown ? new Place.InField(holder == null ? null : holder.place(), member) : null;
        if (type.isReference()) {
            return holder == null ? Fact.shared(place) : holder.child(place);
        }
        return Fact.of(
                type.getSize(), place != null && place.isSingle() ? Polynomial.of(new Unknown.Held(place)) : null);
    }

    private void write(@Nullable Fact holder, FieldInsnNode field, Fact value) {
        Member member = member(field);
        if (member != null) {
            effects.access(holder, member, null, true);
        }
        effects.store(value);
    }

    private @Nullable Member member(FieldInsnNode field) {
        Member member = Member.of(field, code.owner);
        if (member == null) {
            effects.traits.add(Trait.UNKNOWN_CODE);
        }
        return member;
    }
}
