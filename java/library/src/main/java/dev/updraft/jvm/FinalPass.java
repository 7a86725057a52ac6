package dev.updraft.jvm;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.VarInsnNode;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.Frame;

/**
 * Interprets a method once more, from top to bottom, after its facts have settled. Settling forgets all about values
 * that are computed from an inner loop's counter. Here, once such a counter has passed its loop's test, it is its first
 * value plus a number of {@link Unknown.Trips}.
 */
final class FinalPass {
    private final Code code;
    private final Facts facts;
    private final Frame<Fact>[] settled;
    private final Map<Integer, Loop> loops;
    private final Map<LabelNode, Frame<Fact>> arriving = new HashMap<>();

    /** A loop that has been entered and whose test has not been reached, with its counter's slot and first value. */
    private record Untested(Loop loop, int slot, Polynomial first) {}

    FinalPass(Code code, Facts facts, Frame<Fact>[] settled) {
        this.code = code;
        this.facts = facts;
        this.settled = settled;
        loops = Loop.byHead(code);
    }

    void run() throws AnalyzerException {
        Frame<Fact> frame = null;
        Untested untested = null;
        for (AbstractInsnNode instruction : code.method.instructions) {
            int position = code.indexOf(instruction);
            if (settled[position] == null) {
                continue;
            }
            if (instruction instanceof LabelNode label) {
                frame = merged(frame, arriving.remove(label));
            }
            Loop loop = loops.get(position);
            if (frame == null || (loop != null && frame.getStackSize() > 0)) {
                frame = new Frame<>(settled[position]);
                untested = null;
            } else if (loop != null) {
                untested = enter(loop, frame);
            }
            if (instruction.getOpcode() >= 0) {
                Fact counter = untested != null && instruction instanceof JumpInsnNode test
                        ? counterAfter(untested, test, frame)
                        : null;
                facts.effects.isInLoop = code.parallelLoops().stream().anyMatch(around -> around.contains(position));
                frame.execute(instruction, facts);
                for (LabelNode target : Loop.targetsOf(instruction)) {
                    arriving.put(target, merged(new Frame<>(frame), arriving.get(target)));
                }
                if (untested != null && counter != null) {
                    frame.setLocal(untested.slot(), counter);
                }
                untested = Loop.targetsOf(instruction).isEmpty() ? untested : null;
                frame = Loop.fallsThrough(instruction) ? frame : null;
            }
        }
    }

    private @Nullable Frame<Fact> merged(@Nullable Frame<Fact> into, @Nullable Frame<Fact> other)
            throws AnalyzerException {
        if (into != null && other != null) {
            into.merge(other, facts);
        }
        return into == null ? other : into;
    }

    /** Gives the variables that the loop assigns the facts that hold in any of its trips. */
    private @Nullable Untested enter(Loop loop, Frame<Fact> frame) {
        int counter = loop.first() instanceof VarInsnNode load && load.getOpcode() == Opcodes.ILOAD ? load.var : -1;
        Polynomial first = counter < 0 ? null : frame.getLocal(counter).integer();
        loop.assigned().stream().forEach(slot -> frame.setLocal(slot, settled[loop.head()].getLocal(slot)));
        if (first == null || loop.constantStepOf(counter) == 0) {
            return null;
        }
        frame.setLocal(counter, Fact.opaque(1));
        return new Untested(loop, counter, first);
    }

    /** Returns the counter of a loop that goes on, if this is a test that compares it with a bound. */
    @SuppressWarnings("ReferenceEquality") // Loading a variable gives the very fact that it holds.
    private @Nullable Fact counterAfter(Untested untested, JumpInsnNode test, Frame<Fact> frame) {
        Loop loop = untested.loop();
        int operands = frame.getStackSize();
        int leaveIf = test.getOpcode() + (operands == 2 ? Opcodes.IFEQ - Opcodes.IF_ICMPEQ : 0);
        if (leaveIf < Opcodes.IFLT
                || leaveIf > Opcodes.IFLE
                || operands > 2
                || frame.getStack(0) != frame.getLocal(untested.slot())
                || loop.contains(code.indexOf(test.label))) {
            return null;
        }
        int step = loop.constantStepOf(untested.slot());
        Polynomial bound = operands == 2 ? frame.getStack(1).integer() : Polynomial.constant(0);
        boolean ascending = leaveIf == Opcodes.IFGE || leaveIf == Opcodes.IFGT;
        if (bound == null || ascending != (step > 0)) {
            return null;
        }
        long shortOf = leaveIf == Opcodes.IFGT || leaveIf == Opcodes.IFLT ? 0 : Integer.signum(step);
        Unknown trips = new Unknown.Trips(loop, untested.first(), bound.plus(-shortOf, Polynomial.constant(1)), step);
        return Fact.of(1, untested.first().plus(step, Polynomial.of(trips)));
    }
}
