package dev.updraft.jvm;

import dev.updraft.kernel.Intrinsics;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.IincInsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LocalVariableAnnotationNode;
import org.objectweb.asm.tree.LookupSwitchInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.TableSwitchInsnNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.VarInsnNode;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/**
 * A loop that tests its condition at the top, as javac, kotlinc and scalac emit them.
 *
 * @param code the method that holds it
 * @param head the position of the label that each iteration starts at
 * @param end the position of the last jump back, to its own head or to that of a loop inside it
 */
record Loop(Code code, int head, int end) {
    /** Returns the loops that {@code @Parallel} or the marker call marks, outer ones first. */
    static List<Loop> findParallel(Code code) {
        List<Loop> loops = new ArrayList<>(byHead(code).values());
        loops.sort(Comparator.comparingInt(Loop::head));
        return loops.stream()
                .filter(loop -> loop.isAnnotated() || loop.hasMarker(loops))
                .toList();
    }

    /** Returns all loops of a method, by the position of their head. */
    static Map<Integer, Loop> byHead(Code code) {
        Map<Integer, Loop> loops = new HashMap<>();
        for (AbstractInsnNode instruction : code.method.instructions) {
            for (LabelNode target : targetsOf(instruction)) {
                if (code.indexOf(target) < code.indexOf(instruction)) {
                    loops.put(code.indexOf(target), new Loop(code, code.indexOf(target), code.indexOf(instruction)));
                }
            }
        }
        // Where a loop ends with another, the inner one's exit is the outer one's only jump back, and comes first.
        List<Loop> inward = new ArrayList<>(loops.values());
        inward.sort(Comparator.comparingInt(Loop::head));
        for (Loop inner : inward) {
            loops.replaceAll((head, outer) ->
                    outer.contains(inner.head) && inner.end > outer.end ? new Loop(code, head, inner.end) : outer);
        }
        return loops;
    }

    AbstractInsnNode at(int position) {
        return code.method.instructions.get(position);
    }

    boolean contains(int position) {
        return position >= head && position <= end;
    }

    /** Returns the first real instruction, which loads the counter if the loop is a counted one. */
    AbstractInsnNode first() {
        AbstractInsnNode instruction = at(head);
        while (instruction.getOpcode() < 0) {
            instruction = instruction.getNext();
        }
        return instruction;
    }

    private boolean isAnnotated() {
        return first() instanceof VarInsnNode counter
                && assigned().get(counter.var)
                && isMarked(counter.var, Parallel.class);
    }

    /** Tells whether the local variable that a slot holds at the top of the loop has an annotation. */
    boolean isMarked(int slot, Class<?> mark) {
        List<LocalVariableAnnotationNode> annotations = code.method.visibleLocalVariableAnnotations;
        if (annotations == null) {
            return false;
        }
        int position = code.indexOf(first());
        for (LocalVariableAnnotationNode annotation : annotations) {
            for (int range = 0; range < annotation.index.size(); range++) {
                if (annotation.desc.equals(mark.descriptorString())
                        && annotation.index.get(range) == slot
                        && code.indexOf(annotation.start.get(range)) <= position
                        && position < code.indexOf(annotation.end.get(range))) {
                    return true;
                }
            }
        }
        return false;
    }

    private boolean hasMarker(List<Loop> all) {
        for (int position = head; position < end; position++) {
            int here = position;
            if (at(position) instanceof MethodInsnNode call
                    && call.name.equals("parallel")
                    && call.owner.equals(Type.getInternalName(Intrinsics.class))
                    && all.stream().noneMatch(inner -> inner.head > head && inner.contains(here))) {
                return true;
            }
        }
        return false;
    }

    /** Returns the local variables that the loop assigns. */
    BitSet assigned() {
        return assigned(head, end);
    }

    BitSet assigned(int from, int to) {
        BitSet slots = new BitSet();
        for (int position = from; position < to; position++) {
            if (at(position) instanceof IincInsnNode increment) {
                slots.set(increment.var);
            } else if (at(position) instanceof VarInsnNode store && store.getOpcode() >= Opcodes.ISTORE) {
                slots.set(store.var);
            }
        }
        return slots;
    }

    /** Returns what the last statement of an iteration adds to a variable that nothing else in it assigns, or 0. */
    int constantStepOf(int slot) {
        return at(end - 1) instanceof IincInsnNode increment
                        && increment.var == slot
                        && !assigned(head, end - 1).get(slot)
                ? increment.incr
                : 0;
    }

    /** Tells whether the value that a local variable has at the top of the loop may be used, in it or after it. */
    boolean isLive(int slot) {
        BitSet seen = new BitSet();
        Deque<Integer> work = new ArrayDeque<>(List.of(head));
        while (!work.isEmpty()) {
            int position = work.pop();
            if (seen.get(position)) {
                continue;
            }
            seen.set(position);
            AbstractInsnNode instruction = at(position);
            for (TryCatchBlockNode block : code.method.tryCatchBlocks) {
                if (code.indexOf(block.start) <= position && position < code.indexOf(block.end)) {
                    work.push(code.indexOf(block.handler));
                }
            }
            if (instruction instanceof IincInsnNode increment && increment.var == slot) {
                return true;
            } else if (instruction instanceof VarInsnNode use && use.var == slot) {
                if (use.getOpcode() < Opcodes.ISTORE) {
                    return true;
                }
            } else {
                targetsOf(instruction).forEach(target -> work.push(code.indexOf(target)));
                if (fallsThrough(instruction) && instruction.getNext() != null) {
                    work.push(position + 1);
                }
            }
        }
        return false;
    }

    static List<LabelNode> targetsOf(AbstractInsnNode instruction) {
        return switch (instruction) {
            case JumpInsnNode jump -> List.of(jump.label);
            case TableSwitchInsnNode table -> withDefault(table.labels, table.dflt);
            case LookupSwitchInsnNode lookup -> withDefault(lookup.labels, lookup.dflt);
            default -> List.of();
        };
    }

    private static List<LabelNode> withDefault(List<LabelNode> cases, LabelNode otherwise) {
        List<LabelNode> all = new ArrayList<>(cases);
        all.add(otherwise);
        return all;
    }

    static boolean fallsThrough(AbstractInsnNode instruction) {
        int opcode = instruction.getOpcode();
        return !(opcode == Opcodes.GOTO
                || opcode == Opcodes.ATHROW
                || (opcode >= Opcodes.TABLESWITCH && opcode <= Opcodes.RETURN));
    }
}
