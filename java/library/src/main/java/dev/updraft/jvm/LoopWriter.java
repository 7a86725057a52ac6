package dev.updraft.jvm;

import dev.updraft.jvm.CountedLoop.Local;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.objectweb.asm.Label;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TryCatchBlockNode;

/** Writes the bytecode that takes one counted loop out of its method. */
final class LoopWriter {
    private static final Type OBJECTS = Type.getType(Object[].class);

    /** Room for the inputs' array, and three longs. */
    private static final int EXTRA_STACK = 10;

    private final CountedLoop counted;
    private final Loop loop;
    private final MethodNode original;
    private final Local counter;

    LoopWriter(CountedLoop counted) {
        this.counted = counted;
        loop = counted.loop();
        original = loop.code().method;
        counter = counted.counter();
    }

    /** Returns a fresh label for each of a method's, which is what cloning its instructions takes. */
    static Map<LabelNode, LabelNode> freshLabels(MethodNode method) {
        Map<LabelNode, LabelNode> labels = new HashMap<>();
        for (AbstractInsnNode node : method.instructions) {
            if (node instanceof LabelNode label) {
                labels.put(label, new LabelNode());
            }
        }
        return labels;
    }

    static TryCatchBlockNode clone(TryCatchBlockNode block, Map<LabelNode, LabelNode> labels) {
        return new TryCatchBlockNode(
                labels.get(block.start), labels.get(block.end), labels.get(block.handler), block.type);
    }

    /**
     * Writes {@code static void body(inputs..., counter, end)}.
     *
     * @param repeat whether it runs up to {@code end}, or just one iteration, for analysis
     */
    MethodNode body(String name, boolean repeat) {
        Local end = new Local(original.maxLocals, counter.type());
        MethodNode method = methodTaking(name, Type.VOID_TYPE, List.of(counter, end));
        Map<LabelNode, LabelNode> labels = freshLabels(original);
        LabelNode top = new LabelNode();
        LabelNode done = new LabelNode();
        labels.put((LabelNode) loop.at(loop.head()), repeat ? top : done);
        InsnList out = method.instructions;
        out.add(top);
        out.add(new LineNumberNode(Math.max(loop.code().lineOf(loop.at(counted.test())), 0), top));
        load(method, counter);
        load(method, end);
        if (counter.type().getSize() == 2) {
            method.visitInsn(Opcodes.LCMP);
            out.add(new JumpInsnNode(counted.ascending() ? Opcodes.IFGE : Opcodes.IFLE, done));
        } else {
            out.add(new JumpInsnNode(counted.ascending() ? Opcodes.IF_ICMPGE : Opcodes.IF_ICMPLE, done));
        }
        for (int position = counted.test() + 1; position <= loop.end(); position++) {
            out.add(loop.at(position).clone(labels));
        }
        out.add(done);
        method.visitInsn(Opcodes.RETURN);
        for (TryCatchBlockNode block : original.tryCatchBlocks) {
            if (loop.contains(loop.code().indexOf(block.start))) {
                method.tryCatchBlocks.add(clone(block, labels));
            }
        }
        return method;
    }

    /** Writes {@code static counter limits(inputs...)}, which evaluates the bound and returns the step, for analysis. */
    MethodNode limits() {
        MethodNode method = methodTaking("limits", counter.type(), List.of());
        append(method, counted.bound());
        method.visitInsn(counter.type().getSize() == 2 ? Opcodes.POP2 : Opcodes.POP);
        append(method, counted.step());
        method.visitInsn(counter.type().getOpcode(Opcodes.IRETURN));
        return method;
    }

    /** Starts a method that moves its parameters, the inputs and some more, to the slots that the loop expects. */
    private MethodNode methodTaking(String name, Type result, List<Local> more) {
        List<Local> parameters = new ArrayList<>(counted.inputs());
        parameters.addAll(more);
        Type[] types = parameters.stream().map(Local::type).toArray(Type[]::new);
        MethodNode method =
                new MethodNode(Opcodes.ACC_STATIC, name, Type.getMethodDescriptor(result, types), null, null);
        int slot = 0;
        for (Local parameter : parameters) {
            load(method, new Local(slot, parameter.type()));
            slot += parameter.type().getSize();
        }
        for (Local parameter : parameters.reversed()) {
            method.visitVarInsn(parameter.type().getOpcode(Opcodes.ISTORE), parameter.slot());
        }
        method.maxLocals = Math.max(slot, original.maxLocals + 2);
        method.maxStack = slot + original.maxStack + EXTRA_STACK;
        return method;
    }

    /**
     * Writes what goes just before the loop: {@code if (admits(inputs)) counter = run(inputs, counter, bound, step)}.
     * The loop itself stays, and does whatever iterations are left.
     *
     * @param admits the constant that holds {@link ParallelLoop#admits}
     * @param run the constant that holds {@link ParallelLoop#run}
     */
    InsnList prologue(Object admits, Object run) {
        MethodNode out = new MethodNode();
        Local inputs = new Local(original.maxLocals, OBJECTS);
        out.visitLdcInsn(counted.inputs().size());
        out.visitTypeInsn(Opcodes.ANEWARRAY, Type.getInternalName(Object.class));
        for (int k = 0; k < counted.inputs().size(); k++) {
            out.visitInsn(Opcodes.DUP);
            out.visitLdcInsn(k);
            load(out, counted.inputs().get(k));
            box(out, counted.inputs().get(k).type());
            out.visitInsn(Opcodes.AASTORE);
        }
        out.visitVarInsn(Opcodes.ASTORE, inputs.slot());

        Label declined = new Label();
        out.visitLdcInsn(admits);
        load(out, inputs);
        MethodCopy.invokeExact(out, Type.getMethodDescriptor(Type.BOOLEAN_TYPE, OBJECTS));
        out.visitJumpInsn(Opcodes.IFEQ, declined);
        out.visitLdcInsn(run);
        load(out, inputs);
        load(out, counter);
        convert(out, Opcodes.I2L);
        append(out, counted.bound());
        convert(out, Opcodes.I2L);
        append(out, counted.step());
        convert(out, Opcodes.I2L);
        MethodCopy.invokeExact(
                out, Type.getMethodDescriptor(Type.LONG_TYPE, OBJECTS, Type.LONG_TYPE, Type.LONG_TYPE, Type.LONG_TYPE));
        convert(out, Opcodes.L2I);
        out.visitVarInsn(counter.type().getOpcode(Opcodes.ISTORE), counter.slot());
        out.visitLabel(declined);
        return out.instructions;
    }

    private void convert(MethodNode out, int opcode) {
        if (counter.type().getSize() == 1) {
            out.visitInsn(opcode);
        }
    }

    private static void append(MethodNode out, List<AbstractInsnNode> expression) {
        expression.forEach(instruction -> out.instructions.add(instruction.clone(Map.of())));
    }

    private static void load(MethodNode out, Local local) {
        out.visitVarInsn(local.type().getOpcode(Opcodes.ILOAD), local.slot());
    }

    private static void box(MethodNode out, Type type) {
        if (type.getSort() < Type.ARRAY) {
            Class<?> box = MethodType.fromMethodDescriptorString("()" + type, null)
                    .wrap()
                    .returnType();
            out.visitMethodInsn(
                    Opcodes.INVOKESTATIC,
                    Type.getInternalName(box),
                    "valueOf",
                    Type.getMethodDescriptor(Type.getType(box), type),
                    false);
        }
    }
}
