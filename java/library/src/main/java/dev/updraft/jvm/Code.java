package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodNode;

/** A method that has bytecode, which no one modifies, and what has been made of it. */
final class Code {
    final Class<?> owner;
    final @Nullable String sourceFile;
    final MethodNode method;

    /** Null until {@link Outliner} has looked; empty if it found nothing to do. */
    @SuppressWarnings("NullableOptional")
    volatile @Nullable Optional<MethodHandle> outlined;

    /** Likewise, for {@link Tracker}. */
    @SuppressWarnings("NullableOptional")
    volatile @Nullable Optional<MethodHandle> tracked;

    private volatile @Nullable List<Loop> loops;

    Code(Class<?> owner, @Nullable String sourceFile, MethodNode method) {
        this.owner = owner;
        this.sourceFile = sourceFile;
        this.method = method;
        if (method.instructions.size() > 0) {
            // The list builds its index on first use, which threads must not race to do.
            method.instructions.get(0);
        }
    }

    /** Tells whether the method has any of the access flags. */
    boolean is(int flags) {
        return (method.access & flags) != 0;
    }

    /** Returns the loops that are marked as parallel. */
    List<Loop> parallelLoops() {
        List<Loop> known = loops;
        if (known == null) {
            known = Loop.findParallel(this);
            loops = known;
        }
        return known;
    }

    /** Returns the positions of the {@code @Reduce} parameters, counting any receiver. */
    List<Integer> reducedParameters() {
        return method.visibleParameterAnnotations == null
                ? List.of()
                : new Callee(owner, method.name, method.desc, false).reducedParameters();
    }

    int indexOf(AbstractInsnNode instruction) {
        return method.instructions.indexOf(instruction);
    }

    /** Returns the source line of an instruction, or -1. */
    int lineOf(AbstractInsnNode instruction) {
        for (AbstractInsnNode node = instruction; node != null; node = node.getPrevious()) {
            if (node instanceof LineNumberNode line) {
                return line.line;
            }
        }
        return -1;
    }

    StackTraceElement frameAt(int line) {
        return new StackTraceElement(owner.getName(), method.name, sourceFile, line);
    }
}
