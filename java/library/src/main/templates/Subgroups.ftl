<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Float, types.Double]>

<#-- name: the operation in method names. code: its constant. noun: what it gives. -->
<#assign Sum = {"name": "Sum", "code": "SUM", "noun": "sum", "empty": "0"}>
<#assign Product = {"name": "Product", "code": "PRODUCT", "noun": "product", "empty": "1"}>
<#assign arithmetic = [Sum, Product,
    {"name": "Min", "code": "MIN", "noun": "minimum"}, {"name": "Max", "code": "MAX", "noun": "maximum"}]>
<#assign bitwise = [{"name": "And", "code": "AND", "noun": "bitwise and"}, {"name": "Or", "code": "OR", "noun": "bitwise or"},
    {"name": "Xor", "code": "XOR", "noun": "bitwise exclusive or"}]>
<#function operations t><#return t.floating?then(arithmetic, arithmetic + bitwise)></#function>

<@java package="dev.updraft.subgroup" name="Reductions">
import dev.updraft.kernel.Intrinsics;

/**
 * Reductions and scans, in an order that is the same on every device. Lanes are the leaves of a balanced binary tree,
 * from which those that take no part are left out. The subgroups of a work-group follow each other in turn.
 */
public final class Reductions {
<#list arithmetic + bitwise as op>
    /** Selects the ${op.noun}. */
    public static final int ${op.code} = ${op?index};

</#list>
    private static final int LEVELS = 5;

    /** Enough for the largest work-group of any device. */
    private static final int MOST_SUBGROUPS = 256;

    private Reductions() {}

    /** Returns the lanes of the subtree of {@code width} leaves that is the sibling of this lane's. */
    private static int siblings(int width) {
        return ((1 << width) - 1) << ((Lanes.lane() ^ width) & -width);
    }
<#list numbers as t>
<#assign T = t.java>

    /** Combines the values of the lanes that take part: all of them, or with {@code prefix} those below this one. */
    public static ${T} overSubgroup(int operation, boolean prefix, ${T} value) {
        int present = Lanes.ballot(true);
        ${T} total = value;
        ${T} below = operation == PRODUCT ? 1 : 0;
        for (int level = 0; level < LEVELS; level++) {
            int width = 1 << level;
            int others = present & siblings(width);
            // Every lane of a subtree holds its total, so any one will do.
            int source = present == -1 ? Lanes.lane() ^ width : 31 - Integer.numberOfLeadingZeros(others);
            ${T} other = Lanes.shuffle(total, source);
            if (present == -1 || others != 0) {
                below = (Lanes.lane() & width) == 0 ? below : combine(operation, other, below);
                total = combine(operation, total, other);
            }
        }
        return prefix ? below : total;
    }

    /** Combines the values of a work-group's threads: all of them, or with {@code prefix} those below this one. */
    public static ${T} overGroup(int operation, boolean prefix, ${T} value) {
        ${T}[] totals = Intrinsics.shared${t.name}s(MOST_SUBGROUPS);
        int own = Lanes.thread() >> LEVELS;
        ${T} total = overSubgroup(operation, false, value);
        ${T} below = prefix ? overSubgroup(operation, true, value) : 0;
        if (Lanes.lane() == 0) {
            totals[own & (MOST_SUBGROUPS - 1)] = total;
        }
        Intrinsics.localBarrier();
        ${T} result = totals[0];
        int count = prefix ? own : (Lanes.threads() + Lanes.COUNT - 1) >> LEVELS;
        for (int subgroup = 1; subgroup < count; subgroup++) {
            result = combine(operation, result, totals[subgroup & (MOST_SUBGROUPS - 1)]);
        }
        Intrinsics.localBarrier();
        if (!prefix) {
            return result;
        }
        return own == 0 ? below : combine(operation, result, below);
    }

    private static ${T} combine(int operation, ${T} a, ${T} b) {
        return switch (operation) {
            case PRODUCT -> a * b;
            case MIN -> Math.min(a, b);
            case MAX -> Math.max(a, b);
<#if !t.floating>
            case AND -> a & b;
            case OR -> a | b;
            case XOR -> a ^ b;
</#if>
            default -> a + b;
        };
    }
</#list>
}
</@java>

<@java package="dev.updraft.kernel" name="SubgroupOperations">
import dev.updraft.subgroup.Lanes;
import dev.updraft.subgroup.Reductions;

/**
 * What the threads of a subgroup, or of a work-group, compute together. A {@code KernelContext} has these methods.
 *
 * <p>On every device a subgroup is 32 threads of a work-group, its lanes, with consecutive indices, x varying fastest.
 * A work-group's last subgroup may be partial. The lanes that <em>take part</em> in a call are those that reach it in
 * the same iteration of every loop around it; lanes that part at a branch or a loop meet again after it. Results have
 * the same bits on every device. Subgroup operations do not order memory.
 *
 * <p>The {@code group} methods contain barriers, so every thread of the work-group must call them.
 */
public interface SubgroupOperations {
    /** Returns the number of lanes in a full subgroup, which is 32. */
    default int subgroupSize() {
        return Lanes.COUNT;
    }

    /** Returns this thread's index in its subgroup. */
    default int subgroupLane() {
        return Lanes.lane();
    }

    /** Returns the index of this thread's subgroup in its work-group. */
    default int subgroupIndex() {
        return Lanes.thread() / Lanes.COUNT;
    }

    /** Returns a bit for each lane that takes part and passes true. Lane 0 has the lowest. */
    default int subgroupBallot(boolean vote) {
        return Lanes.ballot(vote);
    }

    /** Returns the number of lanes that pass true. */
    default int subgroupCount(boolean vote) {
        return Integer.bitCount(Lanes.ballot(vote));
    }

    /** Returns the number of lanes below this one that pass true. */
    default int subgroupPrefixCount(boolean vote) {
        return Integer.bitCount(Lanes.ballot(vote) & ((1 << Lanes.lane()) - 1));
    }

    /** Tells whether this is the lowest lane that takes part. */
    default boolean subgroupIsFirst() {
        return subgroupPrefixCount(true) == 0;
    }

    /** Tells whether any lane passes true. */
    default boolean subgroupAny(boolean vote) {
        return Lanes.ballot(vote) != 0;
    }

    /** Tells whether every lane that takes part passes true. */
    default boolean subgroupAll(boolean vote) {
        return Lanes.ballot(!vote) == 0;
    }
<#list numbers as t>
<#assign T = t.java>

    /** Returns the value that {@code lane} passes, or this lane's own if there is no such lane or it takes no part. */
    default ${T} subgroupShuffle(${T} value, int lane) {
        return Lanes.shuffle(value, (lane & -Lanes.COUNT) == 0 ? lane : Lanes.lane());
    }

    /** Shuffles from one lane, which all lanes name alike. */
    default ${T} subgroupBroadcast(${T} value, int lane) {
        return subgroupShuffle(value, lane);
    }

    /** Returns the value of the lowest lane that takes part. */
    default ${T} subgroupBroadcastFirst(${T} value) {
        int present = Lanes.ballot(true);
        return Lanes.shuffle(value, Integer.bitCount(~present & (present - 1)));
    }

    /** Shuffles from the lane whose index differs from this one's in the bits of {@code mask}. */
    default ${T} subgroupShuffleXor(${T} value, int mask) {
        return subgroupShuffle(value, Lanes.lane() ^ mask);
    }

    /** Shuffles from the lane {@code delta} below this one. */
    default ${T} subgroupShuffleUp(${T} value, int delta) {
        return subgroupShuffle(value, Lanes.lane() - delta);
    }

    /** Shuffles from the lane {@code delta} above this one. */
    default ${T} subgroupShuffleDown(${T} value, int delta) {
        return subgroupShuffle(value, Lanes.lane() + delta);
    }

    /** Tells whether the values of all lanes that take part are {@code ==}. */
    default boolean subgroupAllEqual(${T} value) {
        return subgroupAll(value == subgroupBroadcastFirst(value));
    }
<#list operations(t) as op>

    /** Returns the ${op.noun} of the values of the lanes that take part. */
    default ${T} subgroup${op.name}(${T} value) {
        return Reductions.overSubgroup(Reductions.${op.code}, false, value);
    }

    /** Returns the ${op.noun} of the values of all threads of the work-group. */
    default ${T} group${op.name}(${T} value) {
        return Reductions.overGroup(Reductions.${op.code}, false, value);
    }
</#list>
<#list [Sum, Product] as op>

    /** Returns the ${op.noun} of the values of the lower lanes that take part, or ${op.empty} if there are none. */
    default ${T} subgroupPrefix${op.name}(${T} value) {
        return Reductions.overSubgroup(Reductions.${op.code}, true, value);
    }

    /** Returns the ${op.noun} of the values of the work-group's lower threads, or ${op.empty} if there are none. */
    default ${T} groupPrefix${op.name}(${T} value) {
        return Reductions.overGroup(Reductions.${op.code}, true, value);
    }
</#list>
</#list>
}
</@java>
