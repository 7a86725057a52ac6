package dev.updraft.jvm;

import dev.updraft.jvm.Effects.Trait;
import dev.updraft.memory.Elements;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.analysis.Analyzer;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.Frame;

/**
 * Finds the {@link Effects} of a call by abstract interpretation, following callees with what is known of their
 * arguments. Whatever cannot be followed is taken to read and write all that it is given.
 */
final class Analysis {
    private static final int MAX_DEPTH = 24;
    private static final int MAX_INSTRUCTIONS = 400_000;

    /** Classes of the JDK whose methods keep nothing and change nothing that they are given. */
    private static final Set<Class<?>> HARMLESS = Set.of(
            Math.class,
            StrictMath.class,
            Object.class,
            Record.class,
            Enum.class,
            Class.class,
            Number.class,
            Integer.class,
            Long.class,
            Short.class,
            Byte.class,
            Character.class,
            Boolean.class,
            Float.class,
            Double.class);

    private final Map<List<Object>, Effects> known = new HashMap<>();
    private final Set<Code> active = new HashSet<>();
    private int instructions;

    Effects call(Callee callee, List<Fact> arguments) {
        Class<?> receiver = callee.virtual() ? arguments.getFirst().exact() : null;
        Lambda lambda = receiver == null || callee.declared() != null ? null : Lambda.of(receiver);
        if (lambda != null && callee.isAbstract()) {
            List<Fact> operands = new ArrayList<>();
            for (Shape.Slot slot : lambda.captures()) {
                operands.add(arguments
                        .getFirst()
                        .child(new Fact.Field(slot.name()), 1, !slot.type().isPrimitive()));
            }
            operands.addAll(arguments.subList(1, arguments.size()));
            return call(lambda.target(), operands);
        }
        Effects effects = new Effects();
        if (isBuiltIn(callee, arguments, effects)) {
            return effects;
        }
        Code code = callee.resolve(receiver);
        if (code != null) {
            return of(code, arguments);
        }
        boolean ofEnum =
                Enum.class.isAssignableFrom(callee.owner()) && callee.name().equals("ordinal");
        boolean ofJdk = ClassFiles.isJdk(callee.owner()) && !callee.virtual();
        boolean pure =
                ofJdk && takesOnlyValues(callee) && arguments.stream().allMatch(argument -> argument.roots() == 0);
        if (!ofEnum && !pure) {
            effects = unknown(arguments);
            for (int k : callee.reducedParameters()) {
                effects.reduced.add(arguments.get(k));
            }
        }
        return effects;
    }

    /** Tells whether a method is given no object through which it could call back into the task's code. */
    private static boolean takesOnlyValues(Callee callee) {
        return Arrays.stream(Type.getArgumentTypes(callee.descriptor()))
                .allMatch(type -> !type.getDescriptor().endsWith(";") || type.equals(Type.getType(String.class)));
    }

    /** Fills in the effects of the methods that are not followed because they are known, and tells if this is one. */
    private boolean isBuiltIn(Callee callee, List<Fact> arguments, Effects effects) {
        Class<?> owner = callee.owner();
        String name = callee.name();
        Fact first = arguments.isEmpty() ? Fact.opaque(1) : arguments.getFirst();
        if (owner == Elements.class && (name.startsWith("get") || name.startsWith("set"))) {
            effects.access(first, arguments.get(1), "", name.startsWith("set"));
            effects.result = first.child(arguments.get(1), 1, false);
        } else if (owner == Elements.class && name.equals("allocate")) {
            effects.result = Fact.opaque(1);
        } else if (owner == AtomicUpdates.class || owner == AtomicInteger.class || owner == AtomicLong.class) {
            arguments.forEach(argument -> effects.written |= argument.roots());
            effects.read = effects.written;
            effects.result = new Fact(1, null, null, 0, null, true, false);
        } else if (owner == WorkItem.class) {
            if (!name.equals("current")) {
                noteThreadId(effects, name.startsWith("global"));
            }
            if (name.equals("barrier") || name.equals("meet")) {
                effects.traits.add(Trait.WAITS);
            }
            if (name.equals("meet")) {
                effects.traits.add(Trait.MEETS);
            }
            effects.result = new Fact(1, null, null, 0, null, true, false);
        } else if (isIdentity(owner, name)) {
            effects.result = first;
        } else if (owner == System.class && name.equals("arraycopy")) {
            effects.access(first, Facts.derived(1, arguments), "", false);
            effects.access(arguments.get(2), Facts.derived(1, arguments.subList(3, 5)), "", true);
            effects.escaped |= first.roots();
        } else if (owner == Arrays.class && name.equals("fill")) {
            effects.access(first, Facts.derived(1, arguments.subList(1, arguments.size() - 1)), "", true);
            effects.escaped |= arguments.getLast().roots();
        } else {
            return HARMLESS.contains(owner)
                    && !callee.descriptor().contains("[")
                    && (owner != Object.class || name.equals("<init>") || name.equals("getClass"));
        }
        return true;
    }

    private static boolean isIdentity(Class<?> owner, String name) {
        boolean boxing = (owner == Integer.class || owner == Long.class)
                && (name.equals("valueOf") || name.equals("intValue") || name.equals("longValue"));
        boolean check = owner == Objects.class && (name.equals("requireNonNull") || name.equals("checkIndex"));
        boolean kotlinCheck = owner.getName().equals("kotlin.jvm.internal.Intrinsics") && name.startsWith("check");
        return boxing || check || kotlinCheck;
    }

    void noteThreadId(Effects effects, boolean global) {
        effects.traits.add(Trait.THREAD_IDS);
        if (!global) {
            effects.traits.add(Trait.WORK_GROUP);
        }
    }

    static Effects unknown(List<Fact> arguments) {
        Effects effects = new Effects();
        effects.traits.add(Trait.UNKNOWN_CODE);
        long roots = Fact.ESCAPED;
        for (Fact argument : arguments) {
            roots |= argument.roots();
            if (argument.isShared()) {
                effects.traits.add(Trait.UNKNOWN_WRITES);
            }
        }
        effects.read = roots;
        effects.written = roots;
        effects.result = new Fact(1, null, null, roots, null, true, false);
        return effects;
    }

    /** Returns the effects of running a method on the arguments, receiver first. */
    Effects of(Code code, List<Fact> arguments) {
        List<Object> key = List.of(code, arguments);
        Effects effects = known.get(key);
        if (effects != null) {
            return effects;
        }
        instructions += code.method.instructions.size();
        if (active.size() == MAX_DEPTH || instructions > MAX_INSTRUCTIONS || !active.add(code)) {
            return unknown(arguments);
        }
        try {
            effects = interpret(code, arguments);
        } catch (AnalyzerException e) {
            effects = unknown(arguments);
        } finally {
            active.remove(code);
        }
        known.put(key, effects);
        return effects;
    }

    private Effects interpret(Code code, List<Fact> arguments) throws AnalyzerException {
        Facts facts = new Facts(this, code, arguments);
        Frame<Fact>[] settled = new Analyzer<>(facts).analyze(Type.getInternalName(code.owner), code.method);
        facts.effects = new Effects();
        new FinalPass(code, facts, settled).run();
        Effects effects = facts.effects;
        if (!code.parallelLoops().isEmpty()) {
            effects.traits.add(Trait.PARALLEL_LOOP);
        }
        code.reducedParameters().forEach(k -> effects.reduced.add(arguments.get(k)));
        return effects;
    }
}
