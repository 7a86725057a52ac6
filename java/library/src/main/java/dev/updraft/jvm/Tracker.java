package dev.updraft.jvm;

import dev.updraft.kernel.SubgroupOperations;
import java.lang.invoke.MethodHandle;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.VarInsnNode;

/** Makes a {@link MethodCopy} that reports its {@link Progress} before each call that may lead to a subgroup operation. */
final class Tracker {
    private static final MethodHandle DEPTH = Internals.method(Progress.class.getName(), "depth");
    private static final MethodHandle SET = Internals.method(Progress.class.getName(), "set", int.class, int.class);
    private final Code code;
    private final MethodCopy copy;

    /** The variable that holds the depth of the progress on entry. */
    private final int base;

    /** Each loop, outer ones first, with the variable that counts its trips. */
    private final List<Counted> loops = new ArrayList<>();

    private record Counted(Loop loop, int trips) {}

    private Tracker(Code code, MethodCopy copy) {
        this.code = code;
        this.copy = copy;
        base = copy.newLocal();
        Loop.byHead(code).values().stream()
                .sorted(Comparator.comparingInt(Loop::head))
                .forEachOrdered(loop -> loops.add(new Counted(loop, copy.newLocal())));
    }

    /** Returns the copy, or null if the method leads to no subgroup operation and no {@link Halves}, or cannot be copied. */
    static @Nullable MethodHandle track(Code code) {
        Optional<MethodHandle> known = code.tracked;
        if (known == null) {
            known = mayMeet(code, new HashSet<>())
                    ? MethodCopy.of(code, copy -> new Tracker(code, copy).write())
                    : Optional.empty();
            code.tracked = known;
        }
        return known.orElse(null);
    }

    /** Tells whether a method is one of the library's, in which the lanes that enter together stay together. */
    static boolean staysInStep(@Nullable Code code) {
        return code != null && SubgroupOperations.class.isAssignableFrom(code.owner);
    }

    private static boolean mayMeet(Code code, Set<Code> seen) {
        return seen.add(code)
                && Arrays.stream(code.method.instructions.toArray())
                        .anyMatch(instruction -> Halves.isTakenByValue(instruction)
                                || calleeThatMayMeet(code, instruction, seen) != null);
    }

    private static @Nullable Callee calleeThatMayMeet(Code code, AbstractInsnNode instruction, Set<Code> seen) {
        Callee callee = instruction instanceof MethodInsnNode call ? Callee.of(call, code.owner) : null;
        if (callee == null) {
            return null;
        }
        Class<?> owner = callee.owner();
        if (ClassFiles.isJdk(owner)) {
            return owner.isInterface() && !owner.isSealed() ? callee : null;
        }
        if (owner == WorkItem.class) {
            return callee.name().equals("meet") ? callee : null;
        }
        Code target = staysInStep(callee.declared()) ? callee.declared() : callee.resolve(null);
        return target == null || mayMeet(target, seen) ? callee : null;
    }

    private void write() throws ReflectiveOperationException {
        copy.call(DEPTH);
        copy.method.visitVarInsn(Opcodes.ISTORE, base);
        loops.forEach(this::restart);
        for (AbstractInsnNode instruction : code.method.instructions) {
            Callee callee = calleeThatMayMeet(code, instruction, new HashSet<>());
            if (callee != null && !callee.name().equals("<init>")) {
                report(code.indexOf(instruction));
                call((MethodInsnNode) instruction, callee);
            } else {
                copy.keep(instruction);
                countTrip(code.indexOf(instruction));
            }
        }
    }

    private void restart(Counted counted) {
        copy.method.visitInsn(Opcodes.ICONST_0);
        copy.method.visitVarInsn(Opcodes.ISTORE, counted.trips());
    }

    /** A loop is entered at most once in a trip of the one around it, so that is when its count starts again. */
    private void countTrip(int position) {
        for (Counted outer : loops) {
            if (outer.loop().head() == position) {
                copy.method.visitIincInsn(outer.trips(), 1);
                loops.stream()
                        .filter(inner -> inner.loop().head() > position
                                && outer.loop().contains(inner.loop().head()))
                        .forEach(this::restart);
            }
        }
    }

    private void report(int position) {
        int offset = 0;
        for (Counted around : loops) {
            if (around.loop().contains(position)) {
                setStep(offset++, new LdcInsnNode(around.loop().head()));
                setStep(offset++, new VarInsnNode(Opcodes.ILOAD, around.trips()));
            }
        }
        setStep(offset, new LdcInsnNode(position));
    }

    private void setStep(int offset, AbstractInsnNode pushStep) {
        copy.method.visitVarInsn(Opcodes.ILOAD, base);
        copy.method.visitLdcInsn(offset);
        copy.method.visitInsn(Opcodes.IADD);
        copy.method.instructions.add(pushStep);
        copy.call(SET);
    }

    private void call(MethodInsnNode call, Callee callee) throws ReflectiveOperationException {
        MethodHandle ordinary = copy.ordinary(call, callee).asType(copy.typeOf(call, callee));
        copy.call(new TrackedCall(callee, call.getOpcode() != Opcodes.INVOKESTATIC, ordinary).invoker());
    }
}
