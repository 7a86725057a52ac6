package dev.updraft.jvm;

import dev.updraft.engine.Log;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/** Points out a task whose only result is a value that no one receives. */
public final class DroppedValues {
    private static final ClassValue<AtomicBoolean> SEEN = new ClassValue<>() {
        @Override
        protected AtomicBoolean computeValue(Class<?> code) {
            return new AtomicBoolean();
        }
    };

    private DroppedValues() {}

    /** Takes the code of a task that writes nothing. Gives a notice, once for each call site, if it drops a value. */
    public static void check(Object code) {
        if (SEEN.get(code.getClass()).getAndSet(true)
                || ModuleLayer.boot().findModule("jdk.unsupported").isEmpty()) {
            return;
        }
        Lambda lambda = Lambda.of(code.getClass());
        String method = lambda == null ? null : returningMethod(lambda.target());
        if (method != null) {
            Log.notice("A task calls " + method + ", drops the value that it returns, and writes nothing else."
                    + " Get the value with Updraft.call, or have the method store it in an array that it is given.");
        }
    }

    /** Names the method itself if it returns a value, or else the call that it ends with, if that does. */
    private static @Nullable String returningMethod(Callee target) {
        if (!target.descriptor().endsWith(")V")) {
            return target.owner().getSimpleName() + "." + target.name();
        }
        Code body = target.declared();
        List<AbstractInsnNode> last = Stream.of(
                        body == null ? new AbstractInsnNode[0] : body.method.instructions.toArray())
                .filter(instruction -> instruction.getOpcode() >= 0)
                .toList()
                .reversed();
        boolean drops = last.size() > 2
                && (last.get(1).getOpcode() == Opcodes.POP || last.get(1).getOpcode() == Opcodes.POP2);
        return drops && last.get(2) instanceof MethodInsnNode call
                ? call.owner.substring(call.owner.lastIndexOf('/') + 1) + "." + call.name
                : null;
    }
}
