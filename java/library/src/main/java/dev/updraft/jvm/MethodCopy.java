package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.ConstantDynamic;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * A static copy of a method, which takes any receiver first, while it is being written.
 *
 * <p>The copy lives in a hidden class of the method's nest, so it can use private members. It reaches this package only
 * through method handles in its class data, so it links under any class loader and module.
 */
final class MethodCopy {
    private static final String COPY = "copy";

    private static final Handle CLASS_DATA_AT = new Handle(
            Opcodes.H_INVOKESTATIC,
            Type.getInternalName(MethodHandles.class),
            "classDataAt",
            MethodType.methodType(Object.class, Lookup.class, String.class, Class.class, int.class)
                    .descriptorString(),
            false);
    final MethodNode method;

    /** The copy's label for each of the original's. */
    final Map<LabelNode, LabelNode> labels;

    private final Code code;
    private final List<MethodHandle> constants = new ArrayList<>();
    private final Map<MethodNode, Consumer<MethodHandle>> helpers = new LinkedHashMap<>();
    private int locals;

    /** Writes a copy's instructions. */
    interface Author {
        void write(MethodCopy copy) throws ReflectiveOperationException;
    }

    private MethodCopy(Code code) {
        this.code = code;
        String descriptor = staticForm(code.owner, code.method.desc, !code.is(Opcodes.ACC_STATIC));
        method = new MethodNode(Opcodes.ACC_STATIC, COPY, descriptor, null, null);
        labels = LoopWriter.freshLabels(code.method);
        code.method.tryCatchBlocks.forEach(block -> method.tryCatchBlocks.add(LoopWriter.clone(block, labels)));
        locals = code.method.maxLocals;
    }

    /** Returns the copy that an author writes, or nothing if it would not differ from the method or cannot be made. */
    static Optional<MethodHandle> of(Code code, Author author) {
        if (code.is(Opcodes.ACC_SYNCHRONIZED) || code.method.name.startsWith("<")) {
            return Optional.empty();
        }
        try {
            MethodCopy copy = new MethodCopy(code);
            author.write(copy);
            return copy.constants.isEmpty() || copy.usesInheritedAccess()
                    ? Optional.empty()
                    : Optional.of(copy.define());
        } catch (ReflectiveOperationException | LinkageError | TypeNotPresentException | IndexOutOfBoundsException e) {
            // A class that it names is missing, or the copy is too large.
            return Optional.empty();
        }
    }

    private static String staticForm(Class<?> owner, String descriptor, boolean hasReceiver) {
        return hasReceiver ? "(" + owner.descriptorString() + descriptor.substring(1) : descriptor;
    }

    /** Returns the type of a call's operands and result. */
    MethodType typeOf(MethodInsnNode call, Callee callee) {
        String descriptor = staticForm(callee.owner(), call.desc, call.getOpcode() != Opcodes.INVOKESTATIC);
        return MethodType.fromMethodDescriptorString(descriptor, code.owner.getClassLoader());
    }

    /** Returns a handle that does what a call does. */
    MethodHandle ordinary(MethodInsnNode call, Callee callee) throws ReflectiveOperationException {
        MethodType type = typeOf(call, callee);
        return call.getOpcode() == Opcodes.INVOKESTATIC
                ? Internals.LOOKUP.findStatic(callee.owner(), call.name, type).asFixedArity()
                : Internals.LOOKUP
                        .findVirtual(callee.owner(), call.name, type.dropParameterTypes(0, 1))
                        .asFixedArity();
    }

    /** Adds one of the original's instructions as it is. */
    void keep(AbstractInsnNode instruction) {
        method.instructions.add(
                Halves.isTakenByValue(instruction.getPrevious()) ? Halves.conversion() : instruction.clone(labels));
    }

    /** Adds a call to a handle, whose arguments are on the stack. */
    void call(MethodHandle handle) {
        String descriptor = handle.type().descriptorString();
        Type[] arguments = Type.getArgumentTypes(descriptor);
        for (int k = arguments.length - 1; k >= 0; k--) {
            method.visitVarInsn(arguments[k].getOpcode(Opcodes.ISTORE), locals + 2 * k);
        }
        method.visitLdcInsn(constant(handle));
        for (int k = 0; k < arguments.length; k++) {
            method.visitVarInsn(arguments[k].getOpcode(Opcodes.ILOAD), locals + 2 * k);
        }
        invokeExact(method, descriptor);
    }

    /** Returns the slot of a new {@code int} variable. */
    int newLocal() {
        return locals++;
    }

    /** Puts another static method in the copy's class, and has its handle passed to {@code link} once that exists. */
    void addHelper(MethodNode helper, Consumer<MethodHandle> link) {
        helpers.put(helper, link);
    }

    static void invokeExact(MethodNode out, String descriptor) {
        out.visitMethodInsn(
                Opcodes.INVOKEVIRTUAL, Type.getInternalName(MethodHandle.class), "invokeExact", descriptor, false);
    }

    /** Returns what {@code ldc} takes to push a handle. */
    ConstantDynamic constant(MethodHandle handle) {
        constants.add(handle);
        return new ConstantDynamic("_", MethodHandle.class.descriptorString(), CLASS_DATA_AT, constants.size() - 1);
    }

    /** Tells whether the method calls {@code super} or uses a protected member, which a nestmate may not. */
    private boolean usesInheritedAccess() {
        Set<String> inherited = new HashSet<>();
        for (Class<?> parent = code.owner.getSuperclass(); parent != null; parent = parent.getSuperclass()) {
            Stream.<Member[]>of(parent.getDeclaredMethods(), parent.getDeclaredFields())
                    .flatMap(Stream::of)
                    .filter(member -> Modifier.isProtected(member.getModifiers()))
                    .forEach(member -> inherited.add(member.getName()));
        }
        String self = Type.getInternalName(code.owner);
        for (AbstractInsnNode instruction : code.method.instructions) {
            if (instruction instanceof FieldInsnNode field && inherited.contains(field.name)) {
                return true;
            }
            if (instruction instanceof MethodInsnNode call && !call.owner.startsWith("[")) {
                boolean ofSuper = call.getOpcode() == Opcodes.INVOKESPECIAL
                        && !call.name.equals("<init>")
                        && !call.owner.equals(self);
                if (ofSuper || inherited.contains(call.name)) {
                    return true;
                }
            }
        }
        return false;
    }

    private MethodHandle define() throws ReflectiveOperationException {
        ClassWriter writer = new Writer(code.owner);
        String name = Type.getInternalName(code.owner) + "$Parallel";
        writer.visit(
                Opcodes.V22,
                Opcodes.ACC_FINAL | Opcodes.ACC_SYNTHETIC,
                name,
                null,
                Type.getInternalName(Object.class),
                null);
        List<MethodNode> methods = new ArrayList<>(helpers.keySet());
        methods.add(method);
        ConstantDynamic addFrame = constant(SourceFrames.adder(code));
        for (MethodNode member : methods) {
            callPrivateMethodsVirtually(member);
            SourceFrames.cover(member, addFrame);
            member.accept(writer);
        }
        Lookup lookup = Internals.inside(code.owner)
                .defineHiddenClassWithClassData(
                        writer.toByteArray(), List.copyOf(constants), true, Lookup.ClassOption.NESTMATE);
        for (Map.Entry<MethodNode, Consumer<MethodHandle>> helper : helpers.entrySet()) {
            helper.getValue().accept(find(lookup, helper.getKey()));
        }
        return find(lookup, method);
    }

    private MethodHandle find(Lookup lookup, MethodNode method) throws ReflectiveOperationException {
        MethodType type = MethodType.fromMethodDescriptorString(method.desc, code.owner.getClassLoader());
        return lookup.findStatic(lookup.lookupClass(), method.name, type);
    }

    /** Class files from before Java 11 call private methods in a way that only their own class may. */
    private static void callPrivateMethodsVirtually(MethodNode method) {
        for (AbstractInsnNode instruction : method.instructions) {
            if (instruction instanceof MethodInsnNode call
                    && call.getOpcode() == Opcodes.INVOKESPECIAL
                    && !call.name.equals("<init>")) {
                call.setOpcode(call.itf ? Opcodes.INVOKEINTERFACE : Opcodes.INVOKEVIRTUAL);
            } else if (instruction instanceof InvokeDynamicInsnNode site) {
                site.bsmArgs =
                        Stream.of(site.bsmArgs).map(MethodCopy::virtually).toArray();
            }
        }
    }

    private static Object virtually(Object constant) {
        if (constant instanceof Handle handle && handle.getTag() == Opcodes.H_INVOKESPECIAL) {
            int tag = handle.isInterface() ? Opcodes.H_INVOKEINTERFACE : Opcodes.H_INVOKEVIRTUAL;
            return new Handle(tag, handle.getOwner(), handle.getName(), handle.getDesc(), handle.isInterface());
        }
        return constant;
    }

    /** Computes stack frames with the classes that the copied method sees. */
    private static final class Writer extends ClassWriter {
        private final Class<?> owner;

        Writer(Class<?> owner) {
            super(COMPUTE_FRAMES);
            this.owner = owner;
        }

        @Override
        protected ClassLoader getClassLoader() {
            return owner.getClassLoader();
        }
    }
}
