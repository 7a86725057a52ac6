package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TryCatchBlockNode;

/** Puts the user's source line into stack traces, from which the JVM leaves the frames of hidden classes out. */
final class SourceFrames {
    private static final MethodHandle ADD =
            Internals.method(SourceFrames.class.getName(), "add", Code.class, Throwable.class, int.class);

    /** The classes that call hidden code, above whose frames the missing ones belong. */
    private static final Set<String> CALLERS = Set.of(Kernel.class.getName(), ParallelLoop.class.getName());

    private SourceFrames() {}

    /** Returns {@code (Throwable, int line) -> Throwable}, which adds a frame of the given method. */
    static MethodHandle adder(Code code) {
        return ADD.bindTo(code);
    }

    /** Gives each source line a last handler, which passes whatever is thrown through the adder in a constant. */
    static void cover(MethodNode method, Object adder) {
        LabelNode end = new LabelNode();
        method.instructions.add(end);
        boolean hasCode = false;
        for (AbstractInsnNode node = end.getPrevious(); node != null; node = node.getPrevious()) {
            hasCode |= node.getOpcode() >= 0;
            if (hasCode && node instanceof LineNumberNode line) {
                LabelNode handler = new LabelNode();
                method.tryCatchBlocks.add(new TryCatchBlockNode(line.start, end, handler, null));
                method.instructions.add(handler);
                method.visitLdcInsn(adder);
                method.visitInsn(Opcodes.SWAP);
                method.visitLdcInsn(line.line);
                MethodCopy.invokeExact(method, "(Ljava/lang/Throwable;I)Ljava/lang/Throwable;");
                method.visitInsn(Opcodes.ATHROW);
                end = line.start;
                hasCode = false;
            }
        }
    }

    static Throwable add(Code code, Throwable thrown, int line) {
        List<StackTraceElement> frames = new ArrayList<>(List.of(thrown.getStackTrace()));
        int position = 0;
        while (position < frames.size()
                && !CALLERS.contains(frames.get(position).getClassName())) {
            position++;
        }
        StackTraceElement frame = code.frameAt(line);
        StackTraceElement above = position == 0 ? null : frames.get(position - 1);
        // A loop's body and the copy around it are one method to the user.
        boolean present = above != null
                && above.getClassName().equals(frame.getClassName())
                && above.getMethodName().equals(frame.getMethodName());
        if (position < frames.size() && !present) {
            frames.add(position, frame);
            thrown.setStackTrace(frames.toArray(StackTraceElement[]::new));
        }
        return thrown;
    }
}
