package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.MethodInsnNode;

/** Makes a {@link MethodCopy} in which parallel loops, the method's own and its callees', run on all cores. */
final class Outliner {
    private static final int MAX_CALL_DEPTH = 8;
    private static final MethodHandle ADMITS = Internals.method(ParallelLoop.class.getName(), "admits", Object[].class);
    private static final MethodHandle RUN =
            Internals.method(ParallelLoop.class.getName(), "run", Object[].class, long.class, long.class, long.class);
    private static final MethodHandle DISPATCHES_TO =
            Internals.method(Outliner.class.getName(), "dispatchesTo", Callee.class, Code.class, Object.class);

    private final Code code;
    private final Set<Code> callers;
    private final MethodCopy copy;

    private Outliner(Code code, Set<Code> callers, MethodCopy copy) {
        this.code = code;
        this.callers = callers;
        this.copy = copy;
    }

    /** Returns the copy, or null if there is nothing to gain or it cannot be made. The method itself is always right. */
    static @Nullable MethodHandle outline(Code code) {
        return outline(code, new HashSet<>());
    }

    private static @Nullable MethodHandle outline(Code code, Set<Code> callers) {
        Optional<MethodHandle> known = code.outlined;
        if (known == null) {
            if (callers.size() == MAX_CALL_DEPTH || !callers.add(code)) {
                return null;
            }
            known = MethodCopy.of(code, copy -> new Outliner(code, callers, copy).write());
            callers.remove(code);
            code.outlined = known;
        }
        return known.orElse(null);
    }

    private void write() throws ReflectiveOperationException {
        for (AbstractInsnNode instruction : code.method.instructions) {
            MethodHandle redirected = instruction instanceof MethodInsnNode call ? redirect(call) : null;
            if (redirected == null) {
                copy.keep(instruction);
            } else {
                copy.call(redirected);
            }
        }
        for (Loop loop : code.parallelLoops()) {
            CountedLoop counted = CountedLoop.of(loop);
            if (counted != null) {
                copy.method.instructions.insertBefore(copy.labels.get(loop.at(loop.head())), takeOut(counted));
            }
        }
    }

    private InsnList takeOut(CountedLoop counted) {
        LoopWriter writer = new LoopWriter(counted);
        Code once = new Code(code.owner, code.sourceFile, writer.body("once", false));
        ParallelLoop runner = new ParallelLoop(counted, once, new Code(code.owner, code.sourceFile, writer.limits()));
        copy.addHelper(writer.body("loop" + counted.loop().head(), true), runner::link);
        return writer.prologue(copy.constant(ADMITS.bindTo(runner)), copy.constant(RUN.bindTo(runner)));
    }

    /** Returns what calls the callee's copy, or null if it has none. */
    private @Nullable MethodHandle redirect(MethodInsnNode call) throws ReflectiveOperationException {
        Callee callee = Callee.of(call, code.owner);
        Code target = callee == null ? null : callee.declared();
        MethodHandle outlined = target == null ? null : outline(target, callers);
        if (callee == null || outlined == null) {
            return null;
        }
        MethodHandle direct = outlined.asType(copy.typeOf(call, callee));
        if (call.getOpcode() == Opcodes.INVOKESTATIC) {
            return direct;
        }
        // An override, or a null receiver, takes the ordinary call.
        MethodHandle test = MethodHandles.insertArguments(DISPATCHES_TO, 0, callee, target)
                .asType(MethodType.methodType(boolean.class, callee.owner()));
        return MethodHandles.guardWithTest(
                test, direct, copy.ordinary(call, callee).asType(direct.type()));
    }

    static boolean dispatchesTo(Callee callee, Code target, @Nullable Object receiver) {
        return receiver != null && target.equals(callee.resolve(receiver.getClass()));
    }
}
