package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.ConstantDynamic;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Makes a static copy of a method in which parallel loops, its own and its callees', run on all cores. For a
 * kernel with subgroup operations, the copy reports its {@link Progress} instead.
 *
 * <p>The copy lives in a hidden class of the method's nest, so it can use private members. It reaches this package only
 * through method handles in its class data, so it links under any class loader and module.
 */
final class Outliner {
    private static final int MAX_CALL_DEPTH = 8;
    private static final String COPY = "copy";

    private static final Handle CLASS_DATA_AT = new Handle(
            Opcodes.H_INVOKESTATIC,
            Type.getInternalName(MethodHandles.class),
            "classDataAt",
            MethodType.methodType(Object.class, Lookup.class, String.class, Class.class, int.class)
                    .descriptorString(),
            false);
    private static final MethodHandle ADMITS = Internals.method(ParallelLoop.class.getName(), "admits", Object[].class);
    private static final MethodHandle RUN =
            Internals.method(ParallelLoop.class.getName(), "run", Object[].class, long.class, long.class, long.class);
    private static final MethodHandle DISPATCHES_TO =
            Internals.method(Outliner.class.getName(), "dispatchesTo", Callee.class, Code.class, Object.class);

    private final Code code;
    private final Set<Code> callers;
    private final boolean reports;
    private final List<MethodHandle> constants = new ArrayList<>();
    private final Map<MethodNode, ParallelLoop> bodies = new HashMap<>();

    private Outliner(Code code, Set<Code> callers, boolean reports) {
        this.reports = reports;
        this.code = code;
        this.callers = callers;
    }

    /** Returns the copy, which takes any receiver first, or null if there is nothing to gain or it cannot be made. */
    static @Nullable MethodHandle outline(Code code) {
        return outline(code, new HashSet<>(), false);
    }

    /** As {@link #outline}, for the copy that reports its progress. */
    static @Nullable MethodHandle reportProgress(Code code) {
        return outline(code, new HashSet<>(), true);
    }

    private static @Nullable MethodHandle outline(Code code, Set<Code> callers, boolean reports) {
        Optional<MethodHandle> known = reports ? code.reporting : code.outlined;
        if (known == null) {
            if (callers.size() == MAX_CALL_DEPTH || !callers.add(code)) {
                return null;
            }
            try {
                known = Optional.ofNullable(new Outliner(code, callers, reports).build());
            } catch (ReflectiveOperationException
                    | LinkageError
                    | TypeNotPresentException
                    | IndexOutOfBoundsException e) {
                // A class that it names is missing, or the copy is too large. The method itself is always right.
                known = Optional.empty();
            }
            callers.remove(code);
            if (reports) {
                code.reporting = known;
            } else {
                code.outlined = known;
            }
        }
        return known.orElse(null);
    }

    private @Nullable MethodHandle build() throws ReflectiveOperationException {
        MethodNode original = code.method;
        if (code.is(Opcodes.ACC_SYNCHRONIZED) || original.name.startsWith("<")) {
            return null;
        }
        String descriptor = staticForm(code.owner, original.desc, !code.is(Opcodes.ACC_STATIC));
        MethodNode copy = new MethodNode(Opcodes.ACC_STATIC, COPY, descriptor, null, null);
        Map<LabelNode, LabelNode> labels = LoopWriter.freshLabels(original);
        BitSet meetings = new BitSet();
        for (AbstractInsnNode instruction : original.instructions) {
            int position = code.indexOf(instruction);
            boolean meets = reports && Progress.mayMeet(code, instruction);
            if (meets) {
                meetings.set(position);
                copy.instructions.add(report(Progress.ENTER, position));
            }
            InsnList redirected =
                    meets == reports && instruction instanceof MethodInsnNode call ? redirect(call) : null;
            if (redirected == null) {
                copy.instructions.add(instruction.clone(labels));
            } else {
                copy.instructions.add(redirected);
            }
            if (meets) {
                copy.instructions.add(report(Progress.LEAVE, position));
            }
        }
        original.tryCatchBlocks.forEach(block -> copy.tryCatchBlocks.add(LoopWriter.clone(block, labels)));
        for (Loop loop : reports ? Loop.byHead(code).values() : code.parallelLoops()) {
            LabelNode head = labels.get(loop.at(loop.head()));
            CountedLoop counted = reports ? null : CountedLoop.of(loop);
            if (counted != null) {
                copy.instructions.insertBefore(head, takeOut(counted));
            } else if (!meetings.get(loop.head(), loop.end()).isEmpty()) {
                copy.instructions.insert(head, report(Progress.ITERATE, loop.end()));
            }
        }
        return constants.isEmpty() || usesInheritedAccess() ? null : define(copy);
    }

    private static String staticForm(Class<?> owner, String descriptor, boolean hasReceiver) {
        return hasReceiver ? "(" + owner.descriptorString() + descriptor.substring(1) : descriptor;
    }

    private InsnList report(MethodHandle event, int position) {
        MethodNode out = new MethodNode();
        out.visitLdcInsn(constant(event));
        out.visitLdcInsn(position);
        invokeExact(out, "(I)V");
        return out.instructions;
    }

    private InsnList takeOut(CountedLoop counted) {
        LoopWriter writer = new LoopWriter(counted);
        Code once = new Code(code.owner, code.sourceFile, writer.body("once", false));
        ParallelLoop runner = new ParallelLoop(counted, once, new Code(code.owner, code.sourceFile, writer.limits()));
        bodies.put(writer.body("loop" + bodies.size(), true), runner);
        return writer.prologue(constant(ADMITS.bindTo(runner)), constant(RUN.bindTo(runner)));
    }

    /** Returns a call to the callee's copy, or null if it has none. */
    private @Nullable InsnList redirect(MethodInsnNode call) throws ReflectiveOperationException {
        Callee callee = Callee.of(call, code.owner);
        Code target = callee == null ? null : callee.declared();
        MethodHandle handle =
                target == null || (reports && Progress.staysInStep(target)) ? null : outline(target, callers, reports);
        if (callee == null || target == null || handle == null) {
            return null;
        }
        String descriptor = staticForm(callee.owner(), call.desc, call.getOpcode() != Opcodes.INVOKESTATIC);
        MethodType type = MethodType.fromMethodDescriptorString(descriptor, code.owner.getClassLoader());
        handle = handle.asType(type);
        if (call.getOpcode() != Opcodes.INVOKESTATIC) {
            // An override, or a null receiver, takes the ordinary call.
            MethodHandle test = MethodHandles.insertArguments(DISPATCHES_TO, 0, callee, target)
                    .asType(MethodType.methodType(boolean.class, callee.owner()));
            MethodHandle ordinary =
                    Internals.LOOKUP.findVirtual(callee.owner(), call.name, type.dropParameterTypes(0, 1));
            handle = MethodHandles.guardWithTest(test, handle, ordinary);
        }
        MethodNode out = new MethodNode();
        Type[] arguments = Type.getArgumentTypes(descriptor);
        for (int k = arguments.length - 1; k >= 0; k--) {
            out.visitVarInsn(arguments[k].getOpcode(Opcodes.ISTORE), code.method.maxLocals + 2 * k);
        }
        out.visitLdcInsn(constant(handle));
        for (int k = 0; k < arguments.length; k++) {
            out.visitVarInsn(arguments[k].getOpcode(Opcodes.ILOAD), code.method.maxLocals + 2 * k);
        }
        invokeExact(out, descriptor);
        return out.instructions;
    }

    static boolean dispatchesTo(Callee callee, Code target, @Nullable Object receiver) {
        return receiver != null && target.equals(callee.resolve(receiver.getClass()));
    }

    static void invokeExact(MethodNode out, String descriptor) {
        out.visitMethodInsn(
                Opcodes.INVOKEVIRTUAL, Type.getInternalName(MethodHandle.class), "invokeExact", descriptor, false);
    }

    private ConstantDynamic constant(MethodHandle handle) {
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

    private MethodHandle define(MethodNode copy) throws ReflectiveOperationException {
        ClassWriter writer = new Writer(code.owner);
        String name = Type.getInternalName(code.owner) + "$Parallel";
        writer.visit(
                Opcodes.V22,
                Opcodes.ACC_FINAL | Opcodes.ACC_SYNTHETIC,
                name,
                null,
                Type.getInternalName(Object.class),
                null);
        List<MethodNode> methods = new ArrayList<>(bodies.keySet());
        methods.add(copy);
        ConstantDynamic addFrame = constant(SourceFrames.adder(code));
        for (MethodNode method : methods) {
            callPrivateMethodsVirtually(method);
            SourceFrames.cover(method, addFrame);
            method.accept(writer);
        }
        Lookup lookup = Internals.inside(code.owner)
                .defineHiddenClassWithClassData(
                        writer.toByteArray(), List.copyOf(constants), true, Lookup.ClassOption.NESTMATE);
        for (Map.Entry<MethodNode, ParallelLoop> body : bodies.entrySet()) {
            body.getValue().link(find(lookup, body.getKey()));
        }
        return find(lookup, copy);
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
                site.bsmArgs = Stream.of(site.bsmArgs).map(Outliner::virtually).toArray();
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
