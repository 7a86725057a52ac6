package dev.updraft.jvm;

import java.util.BitSet;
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
 * that are computed from an inner loop's counter; here such a counter is its first value plus a named unknown.
 */
final class FinalPass {
    private final Code code;
    private final Facts facts;
    private final Frame<Fact>[] settled;
    private final Map<Integer, Loop> loops;
    private final Map<LabelNode, Frame<Fact>> arriving = new HashMap<>();

    FinalPass(Code code, Facts facts, Frame<Fact>[] settled) {
        this.code = code;
        this.facts = facts;
        this.settled = settled;
        loops = Loop.byHead(code);
    }

    void run() throws AnalyzerException {
        Frame<Fact> frame = null;
        Loop untested = null;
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
            } else if (loop != null) {
                enter(loop, frame);
                untested = loop;
            }
            if (untested != null && instruction instanceof JumpInsnNode test) {
                defineTrips(untested, test, frame);
                untested = null;
            }
            if (instruction.getOpcode() >= 0) {
                frame.execute(instruction, facts);
                for (LabelNode target : Loop.targetsOf(instruction)) {
                    arriving.put(target, merged(new Frame<>(frame), arriving.get(target)));
                }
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

    private void enter(Loop loop, Frame<Fact> frame) {
        BitSet assigned = loop.assigned();
        Frame<Fact> general = settled[loop.head()];
        for (int slot = 0; slot < frame.getLocals(); slot++) {
            Fact anyTime = general.getLocal(slot);
            Polynomial first = frame.getLocal(slot).integer();
            if (first == null || assigned.get(slot)) {
                Polynomial progress = Polynomial.unknown(nameOf(loop, slot));
                frame.setLocal(slot, anyTime.withInteger(first == null ? null : first.plus(1, progress)));
            }
        }
    }

    private String nameOf(Loop loop, int slot) {
        return Fact.INNER + code.method.name + " " + loop.head() + " " + slot;
    }

    /** Notes how far a loop's counter goes, if the loop begins by comparing it with a bound. */
    private void defineTrips(Loop loop, JumpInsnNode test, Frame<Fact> frame) {
        int operands = frame.getStackSize();
        int leaveIf = test.getOpcode() + (operands == 2 ? Opcodes.IFEQ - Opcodes.IF_ICMPEQ : 0);
        if (!(loop.first() instanceof VarInsnNode load)
                || leaveIf < Opcodes.IFLT
                || leaveIf > Opcodes.IFLE
                || operands > 2
                || loop.contains(code.indexOf(test.label))) {
            return;
        }
        int step = loop.constantStepOf(load.var);
        Polynomial counter = frame.getStack(0).integer();
        Polynomial bound = operands == 2 ? frame.getStack(1).integer() : Polynomial.constant(0);
        boolean ascending = leaveIf == Opcodes.IFGE || leaveIf == Opcodes.IFGT;
        if (counter != null && bound != null && (ascending ? step > 0 : step < 0)) {
            String name = nameOf(loop, load.var);
            long shortOf = leaveIf == Opcodes.IFGT || leaveIf == Opcodes.IFLT ? 0 : Integer.signum(step);
            Polynomial first = counter.plus(-1, Polynomial.unknown(name));
            facts.effects.define(
                    name, new Unknown.Trips(step, bound.plus(-1, first).plus(-shortOf, Polynomial.constant(1))));
        }
    }
}
