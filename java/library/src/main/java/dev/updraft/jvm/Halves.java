package dev.updraft.jvm;

import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import uk.ac.manchester.tornado.api.types.HalfFloat;

/** Where the bits of a half go straight into a {@code float}, TornadoVM gives its value, and programs count on it. */
final class Halves {
    private static final String HALF = Type.getInternalName(HalfFloat.class);

    private Halves() {}

    /** Tells whether an instruction takes the bits of a half, and the next makes a {@code float} of them. */
    static boolean isTakenByValue(@Nullable AbstractInsnNode instruction) {
        return instruction instanceof MethodInsnNode call
                && call.owner.equals(HALF)
                && call.name.equals("getHalfFloatValue")
                && call.getNext().getOpcode() == Opcodes.I2F;
    }

    /** Returns what a copy runs in place of that conversion. */
    static AbstractInsnNode conversion() {
        return new MethodInsnNode(Opcodes.INVOKESTATIC, Type.getInternalName(Float.class), "float16ToFloat", "(S)F");
    }
}
