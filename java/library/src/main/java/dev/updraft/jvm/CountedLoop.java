package dev.updraft.jvm;

import dev.updraft.config.Flags;
import dev.updraft.engine.Log;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FrameNode;
import org.objectweb.asm.tree.IincInsnNode;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.VarInsnNode;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/**
 * A parallel loop of the form {@code for (; i < bound; i += step)}, or its mirror image, whose iterations share no
 * local variable and all run to their end.
 *
 * @param loop where it lies
 * @param counter the counter's slot and type
 * @param test the position of the jump that leaves it
 * @param bound the instructions that push the bound
 * @param step the instructions that push what is added to the counter
 * @param ascending whether the counter must grow to reach the bound
 * @param inclusive whether the counter may equal the bound
 * @param inputs the other local variables that have a value at its top
 */
record CountedLoop(
        Loop loop,
        Local counter,
        int test,
        List<AbstractInsnNode> bound,
        List<AbstractInsnNode> step,
        boolean ascending,
        boolean inclusive,
        List<Local> inputs) {

    /** A local variable. */
    record Local(int slot, Type type) {}

    /** Returns null if the loop must run in order, and says so if that is because its iterations are not independent. */
    static @Nullable CountedLoop of(Loop loop) {
        FrameNode frame = frameAtHead(loop);
        if (frame == null
                || !(loop.first() instanceof VarInsnNode load)
                || (load.getOpcode() != Opcodes.ILOAD && load.getOpcode() != Opcodes.LLOAD)
                || loop.at(loop.end()).getOpcode() != Opcodes.GOTO
                || !Loop.targetsOf(loop.at(loop.end())).contains(loop.at(loop.head()))) {
            return null;
        }
        Local counter = new Local(load.var, load.getOpcode() == Opcodes.LLOAD ? Type.LONG_TYPE : Type.INT_TYPE);
        List<AbstractInsnNode> bound = new ArrayList<>();
        AbstractInsnNode next = load.getNext();
        for (; !(next instanceof JumpInsnNode); next = next.getNext()) {
            if (next.getOpcode() >= 0 || next instanceof FrameNode) {
                bound.add(next);
            }
        }
        JumpInsnNode test = (JumpInsnNode) next;
        int leaveIf = test.getOpcode();
        if (load.getOpcode() == Opcodes.LLOAD) {
            if (bound.isEmpty() || bound.removeLast().getOpcode() != Opcodes.LCMP) {
                return null;
            }
        } else if (leaveIf >= Opcodes.IF_ICMPEQ) {
            leaveIf += Opcodes.IFEQ - Opcodes.IF_ICMPEQ;
        } else if (bound.isEmpty()) {
            bound.add(new InsnNode(Opcodes.ICONST_0));
        } else {
            return null;
        }
        int testAt = loop.code().indexOf(test);
        List<AbstractInsnNode> step = new ArrayList<>();
        int update = findUpdate(loop, counter, step);
        boolean counted = leaveIf >= Opcodes.IFLT
                && leaveIf <= Opcodes.IFLE
                && !loop.contains(loop.code().indexOf(test.label))
                && update > testAt
                && !loop.assigned(loop.head(), update).get(counter.slot())
                && isInvariant(bound, loop)
                && isInvariant(step, loop);
        if (!counted || isInsideTry(loop)) {
            explain(
                    loop,
                    counted ? "a handler outside it could see later iterations" : "it has no fixed bound and step");
            return null;
        }
        String dependence = dependence(loop, counter, testAt);
        if (dependence != null) {
            notice(loop, dependence);
            return null;
        }
        if (carried(loop, counter).findAny().isPresent()) {
            explain(loop, "it is a reduction");
            return null;
        }
        List<Local> inputs = inputs(frame, counter);
        return inputs == null
                ? null
                : new CountedLoop(
                        loop,
                        counter,
                        testAt,
                        bound,
                        step,
                        leaveIf == Opcodes.IFGE || leaveIf == Opcodes.IFGT,
                        leaveIf == Opcodes.IFGT || leaveIf == Opcodes.IFLT,
                        inputs);
    }

    static void notice(Loop loop, String reason) {
        Log.notice("The parallel loop at " + loop.code().frameAt(loop.code().lineOf(loop.first())) + " runs in order: "
                + reason + ".");
    }

    /** Like {@link #notice}, for a loop that is not at fault, so only if the user has asked. */
    static void explain(Loop loop, String reason) {
        if (Flags.isOn("updraft.explain", false)) {
            notice(loop, reason);
        }
    }

    private static @Nullable FrameNode frameAtHead(Loop loop) {
        for (AbstractInsnNode node = loop.at(loop.head()); node.getOpcode() < 0; node = node.getNext()) {
            if (node instanceof FrameNode frame) {
                return frame.stack.isEmpty() ? frame : null;
            }
        }
        return null;
    }

    /** Returns the position at which the counter's update starts, or -1, and collects the step. */
    private static int findUpdate(Loop loop, Local counter, List<AbstractInsnNode> step) {
        List<AbstractInsnNode> tail = new ArrayList<>();
        for (int position = loop.end() - 1;
                position > loop.head() && !(loop.at(position) instanceof FrameNode);
                position--) {
            AbstractInsnNode instruction = loop.at(position);
            if (tail.isEmpty() && instruction instanceof IincInsnNode increment && increment.var == counter.slot()) {
                step.add(new LdcInsnNode(increment.incr));
                return position;
            }
            if (instruction instanceof VarInsnNode load
                    && load.var == counter.slot()
                    && load.getOpcode() < Opcodes.ISTORE) {
                boolean stores = tail.size() > 2
                        && tail.removeLast() instanceof VarInsnNode store
                        && store.var == counter.slot();
                int operator = stores ? tail.removeLast().getOpcode() : Opcodes.NOP;
                step.addAll(tail);
                if (operator == counter.type().getOpcode(Opcodes.ISUB)) {
                    step.add(new InsnNode(counter.type().getOpcode(Opcodes.INEG)));
                    return position;
                }
                return operator == counter.type().getOpcode(Opcodes.IADD) ? position : -1;
            }
            if (instruction.getOpcode() >= 0) {
                tail.addFirst(instruction);
            }
        }
        return -1;
    }

    /** Tells whether an expression is straight code that uses no variable which the loop assigns. */
    private static boolean isInvariant(List<AbstractInsnNode> expression, Loop loop) {
        BitSet assigned = loop.assigned();
        for (AbstractInsnNode instruction : expression) {
            if (instruction instanceof FrameNode
                    || instruction instanceof IincInsnNode
                    || !Loop.targetsOf(instruction).isEmpty()
                    || (instruction instanceof VarInsnNode use && assigned.get(use.var))) {
                return false;
            }
        }
        return true;
    }

    /** A handler outside the loop would see what later iterations had already done. */
    private static boolean isInsideTry(Loop loop) {
        Code code = loop.code();
        for (TryCatchBlockNode block : code.method.tryCatchBlocks) {
            boolean overlaps = code.indexOf(block.start) <= loop.end() && code.indexOf(block.end) > loop.head();
            if (overlaps
                    && !(loop.contains(code.indexOf(block.handler))
                            && loop.contains(code.indexOf(block.start))
                            && loop.contains(code.indexOf(block.end)))) {
                return true;
            }
        }
        return false;
    }

    private static @Nullable String dependence(Loop loop, Local counter, int test) {
        for (int position = test + 1; position < loop.end(); position++) {
            int opcode = loop.at(position).getOpcode();
            if ((opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN)
                    || Loop.targetsOf(loop.at(position)).stream()
                            .anyMatch(target -> !loop.contains(loop.code().indexOf(target)))) {
                return "an iteration can leave it early";
            }
        }
        boolean onlyReduces = carried(loop, counter).allMatch(slot -> loop.isMarked(slot, Reduce.class));
        return onlyReduces ? null : "a local variable is carried from one iteration to the next";
    }

    private static IntStream carried(Loop loop, Local counter) {
        return loop.assigned().stream().filter(slot -> slot != counter.slot() && loop.isLive(slot));
    }

    private static @Nullable List<Local> inputs(FrameNode frame, Local counter) {
        List<Local> inputs = new ArrayList<>();
        int slot = 0;
        for (Object entry : frame.local) {
            Type type = entry instanceof String name ? Type.getObjectType(name) : primitive(entry);
            if (type == null && !entry.equals(Opcodes.TOP)) {
                return null;
            }
            if (type != null && slot != counter.slot()) {
                inputs.add(new Local(slot, type));
            }
            slot += type == null ? 1 : type.getSize();
        }
        return inputs;
    }

    private static @Nullable Type primitive(Object frameEntry) {
        List<Type> types = List.of(Type.INT_TYPE, Type.FLOAT_TYPE, Type.DOUBLE_TYPE, Type.LONG_TYPE);
        int index = List.<Object>of(Opcodes.INTEGER, Opcodes.FLOAT, Opcodes.DOUBLE, Opcodes.LONG)
                .indexOf(frameEntry);
        return index < 0 ? null : types.get(index);
    }
}
