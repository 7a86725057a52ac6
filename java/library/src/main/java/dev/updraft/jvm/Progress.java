package dev.updraft.jvm;

import dev.updraft.kernel.SubgroupOperations;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/**
 * How far a work-item has got in its kernel: the positions of the calls that it is in, outermost first. A copy of the
 * kernel reports them, and makes lanes wait for each other between the iterations of a loop. The lanes of a subgroup
 * that are furthest behind always go first, so they come together wherever the program lets them.
 */
final class Progress implements Comparable<Progress> {
    static final MethodHandle ENTER = Internals.method(Progress.class.getName(), "enter", int.class);
    static final MethodHandle LEAVE = Internals.method(Progress.class.getName(), "leave", int.class);
    static final MethodHandle ITERATE = Internals.method(Progress.class.getName(), "iterate", int.class);

    private int[] positions = new int[4];
    private int depth;

    /** Notes that the current item makes the call at {@code position}. */
    static void enter(int position) {
        WorkItem.current().progress.push(position);
    }

    /** Notes that this call has returned. Calls above it that an exception ended are dropped too. */
    static void leave(int position) {
        WorkItem.current().progress.pop(position);
    }

    /** Waits for the lanes that are still before the end of a loop. */
    static void iterate(int end) {
        WorkItem.current().meet(end, true);
    }

    /** Tells whether an instruction of {@code code} is a call that may lead to a subgroup operation. */
    static boolean mayMeet(Code code, AbstractInsnNode instruction) {
        return mayMeet(code, instruction, new HashSet<>());
    }

    private static boolean mayMeet(Code code, AbstractInsnNode instruction, Set<Code> seen) {
        Callee callee = instruction instanceof MethodInsnNode call ? Callee.of(call, code.owner) : null;
        if (callee == null
                || (ClassFiles.isJdk(callee.owner()) && !callee.owner().isInterface())) {
            return false;
        }
        if (callee.owner().getPackageName().equals(Progress.class.getPackageName())) {
            return callee.name().equals("meet");
        }
        Code target = callee.declared();
        if (target == null || !seen.add(target)) {
            return target == null;
        }
        return Arrays.stream(target.method.instructions.toArray()).anyMatch(inner -> mayMeet(target, inner, seen));
    }

    /** Tells whether a method is one of the library's, in which the lanes that enter together stay together. */
    static boolean staysInStep(Code code) {
        return SubgroupOperations.class.isAssignableFrom(code.owner);
    }

    void reset() {
        depth = 0;
    }

    void push(int position) {
        if (depth == positions.length) {
            positions = Arrays.copyOf(positions, 2 * depth);
        }
        positions[depth++] = position;
    }

    void pop(int position) {
        do {
            depth--;
        } while (depth > 0 && positions[depth] != position);
    }

    @Override
    public int compareTo(Progress other) {
        return Arrays.compare(positions, 0, depth, other.positions, 0, other.depth);
    }
}
