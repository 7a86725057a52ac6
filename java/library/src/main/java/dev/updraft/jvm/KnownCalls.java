package dev.updraft.jvm;

import dev.updraft.jvm.Effects.Element;
import dev.updraft.jvm.Effects.Trait;
import dev.updraft.memory.Elements;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** The effects of the calls that {@link Analysis} does not follow, but knows. */
final class KnownCalls {
    /** Classes of the JDK whose methods, given plain values, only compute. */
    private static final Set<Class<?>> ARITHMETIC = Set.of(
            Math.class,
            StrictMath.class,
            String.class,
            Integer.class,
            Long.class,
            Short.class,
            Byte.class,
            Character.class,
            Boolean.class,
            Float.class,
            Double.class);

    private KnownCalls() {}

    /** Returns null for a call that is not known. */
    static @Nullable Effects of(Callee callee, List<Fact> arguments) {
        Class<?> owner = callee.owner();
        String name = callee.name();
        Effects effects = new Effects();
        if (owner == Elements.class && (name.startsWith("get") || name.startsWith("set"))) {
            effects.access(
                    arrayOf(arguments.getFirst()),
                    Element.OFF_HEAP,
                    arguments.get(1).integer(),
                    name.startsWith("set"));
        } else if (owner == AtomicUpdates.class) {
            effects.access(arrayOf(arguments.get(name.startsWith("update") ? 1 : 0)), Element.OFF_HEAP, null, true);
            effects.traits.add(Trait.ORDERED);
        } else if (owner == WorkItem.class) {
            noteThreadId(effects, name.equals("current") ? null : name);
            effects.traits.add(Trait.ORDERED);
            if (name.equals("barrier") || name.equals("meet")) {
                effects.traits.add(Trait.WAITS);
            }
            if (name.equals("meet")) {
                effects.traits.add(Trait.MEETS);
            }
        } else if (owner == Launches.class) {
            return Analysis.unknown();
        } else if (isIdentity(callee)) {
            effects.result = arguments.getFirst();
        } else if (owner == System.class && name.equals("arraycopy")) {
            for (Element kind : kindsOf(arguments.getFirst(), arguments.get(2))) {
                effects.access(arguments.getFirst(), kind, null, false);
                effects.access(arguments.get(2), kind, null, true);
                if (kind == Element.REFERENCE) {
                    effects.store(arguments.getFirst());
                }
            }
        } else if (owner == Arrays.class && name.equals("fill")) {
            effects.access(arguments.getFirst(), Element.of(callee.descriptor().charAt("([".length())), null, true);
            effects.store(arguments.getLast());
        } else if (!onlyComputes(callee)) {
            // Given no object, a method of the JDK cannot reach the task's memory or call its code.
            boolean isAtomic = owner == AtomicInteger.class || owner == AtomicLong.class;
            if (!ClassFiles.isJdk(owner) || !takesOnlyValues(callee) || (callee.virtual() && !isAtomic)) {
                return null;
            }
            effects.traits.add(Trait.ORDERED);
            effects.result = Type.getReturnType(callee.descriptor()).getSort() < Type.ARRAY ? null : Fact.shared(null);
        }
        return effects;
    }

    /** Making a lambda or a string does nothing yet. Any other call site may do anything. */
    static Effects of(InvokeDynamicInsnNode site, List<Fact> arguments) {
        String linker = site.bsm.getOwner();
        if (!linker.equals("java/lang/invoke/LambdaMetafactory")
                && !(linker.equals("java/lang/invoke/StringConcatFactory") && areValues(site.desc))) {
            return Analysis.unknown();
        }
        Effects effects = new Effects();
        arguments.forEach(effects::store);
        return effects;
    }

    /** Notes that the code asks for an id or a size of that name, if there is one. */
    static void noteThreadId(Effects effects, @Nullable String name) {
        if (name != null) {
            effects.traits.add(Trait.THREAD_IDS);
            if (!name.startsWith("global")) {
                effects.traits.add(Trait.WORK_GROUP);
            }
        }
    }

    /** An off-heap array is known by the object that users hold, not by its storage. */
    private static Fact arrayOf(Fact storage) {
        return storage.place() instanceof Place.InField(Place array, Member member)
                        && member.field.getDeclaringClass() == TornadoNativeArray.class
                ? Fact.shared(array)
                : storage;
    }

    private static List<Element> kindsOf(Fact source, Fact target) {
        Class<?> type = source.exact() == null ? target.exact() : source.exact();
        return type != null && type.isArray()
                ? List.of(Element.of(type.getName().charAt(1)))
                : List.copyOf(EnumSet.range(Element.INT, Element.SHORT));
    }

    private static boolean isIdentity(Callee callee) {
        Class<?> owner = callee.owner();
        String name = callee.name();
        boolean boxing = (owner == Integer.class || owner == Long.class)
                && (name.equals("valueOf") || name.equals("intValue") || name.equals("longValue"))
                && !callee.descriptor().contains("String");
        boolean check = owner == Objects.class && (name.equals("requireNonNull") || name.equals("checkIndex"));
        boolean kotlinCheck = owner.getName().equals("kotlin.jvm.internal.Intrinsics") && name.startsWith("check");
        return boxing || check || kotlinCheck;
    }

    private static boolean onlyComputes(Callee callee) {
        Class<?> owner = callee.owner();
        return switch (callee.name()) {
            case "<init>" ->
                owner == Object.class
                        || owner == Record.class
                        || (ClassFiles.isJdk(owner)
                                && Throwable.class.isAssignableFrom(owner)
                                && takesOnlyValues(callee));
            case "allocate" -> owner == Elements.class;
            case "ordinal" ->
                Enum.class.isAssignableFrom(owner) && callee.descriptor().equals("()I");
            case "getClass" -> callee.descriptor().startsWith("()");
            case "random" -> false;
            default -> ARITHMETIC.contains(owner) && takesOnlyValues(callee);
        };
    }

    private static boolean takesOnlyValues(Callee callee) {
        return areValues(callee.descriptor());
    }

    private static boolean areValues(String descriptor) {
        return Arrays.stream(Type.getArgumentTypes(descriptor))
                .allMatch(type -> type.getSort() < Type.ARRAY || type.equals(Type.getType(String.class)));
    }
}
