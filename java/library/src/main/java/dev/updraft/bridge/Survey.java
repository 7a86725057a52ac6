package dev.updraft.bridge;

import java.lang.reflect.Array;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * What never changes about a sequence of objects: their classes, which are the same, and the lengths of those that are
 * arrays. The native library asks many times for each transfer, so the surveys of long sequences are kept for a moment.
 */
// Objects are known by identity, and the records are never compared.
@SuppressWarnings({"ArrayRecordComponent", "ReferenceEquality", "unused"})
final class Survey {
    private static final int LONG = 4096;
    private static final int MAX_KEPT = 16;
    private static final int KEPT_SECONDS = 2;

    /** This many searches through all the members cost less than hashing them. */
    private static final int FEW = 16;

    /** The most recently used comes first. Guards itself. */
    private static final Deque<Survey> KEPT = new ArrayDeque<>();

    /** A copy of our own, so that other threads cannot change it. */
    final @Nullable Object[] members;

    private final Map<Class<?>, Rows> rows = new HashMap<>();
    private @Nullable Index index;
    private @Nullable Census census;
    private boolean isUsed;

    /** The members that are arrays of one type, laid end to end. A row that occurs twice is taken once. */
    record Rows(int[] offsets, int[] lengths, int[] distinct, long total, int longest, boolean isRectangular) {}

    /** The kind of each member, and the first member of each kind. Null and each constant of an enum are kinds. */
    record Census(int[] tags, @Nullable Object[] examples) {}

    /** A hash table of positions plus one, and the first position of each member. Null counts as a new object. */
    private record Index(int[] table, int[] firsts, boolean hasDuplicates) {}

    private Survey(@Nullable Object[] members) {
        this.members = Arrays.copyOf(members, members.length, Object[].class);
    }

    static Survey of(@Nullable Object[] members) {
        if (members.length < LONG) {
            return new Survey(members);
        }
        synchronized (KEPT) {
            Survey survey = KEPT.stream()
                    .filter(known -> areSame(known.members, members))
                    .findFirst()
                    .orElseGet(() -> new Survey(members));
            if (KEPT.isEmpty()) {
                scheduleSweep();
            }
            if (!KEPT.remove(survey) && KEPT.size() == MAX_KEPT) {
                KEPT.removeLast();
            }
            KEPT.addFirst(survey);
            survey.isUsed = true;
            return survey;
        }
    }

    private static void scheduleSweep() {
        CompletableFuture.delayedExecutor(KEPT_SECONDS, TimeUnit.SECONDS).execute(() -> {
            synchronized (KEPT) {
                KEPT.removeIf(survey -> !survey.isUsed);
                KEPT.forEach(survey -> survey.isUsed = false);
                if (!KEPT.isEmpty()) {
                    scheduleSweep();
                }
            }
        });
    }

    /** Tells whether two arrays hold the same objects in the same order. */
    static boolean areSame(@Nullable Object[] some, @Nullable Object[] others) {
        if (some == others || some.length != others.length) {
            return some == others;
        } else if (some.length < LONG) {
            return areSame(some, others, 0, some.length);
        }
        AtomicBoolean differ = new AtomicBoolean(some[0] != others[0]);
        Helpers.forRanges(differ.get() ? 0 : some.length, (start, end) -> {
            if (!differ.get() && !areSame(some, others, start, end)) {
                differ.set(true);
            }
        });
        return !differ.get();
    }

    private static boolean areSame(@Nullable Object[] some, @Nullable Object[] others, int start, int end) {
        for (int i = start; i < end; i++) {
            if (some[i] != others[i]) {
                return false;
            }
        }
        return true;
    }

    /** Gives up once there are more than {@code limit} kinds. */
    synchronized Census census(int limit) {
        if (census == null) {
            List<@Nullable Object> kinds = new ArrayList<>();
            List<@Nullable Object> examples = new ArrayList<>();
            int[] tags = new int[members.length];
            for (int i = 0, tag = 0; i < members.length && kinds.size() <= limit; i++) {
                Object member = members[i];
                Object kind = member == null || member instanceof Enum ? member : member.getClass();
                if (i == 0 || kinds.get(tag) != kind) {
                    tag = kinds.indexOf(kind);
                    if (tag < 0) {
                        tag = kinds.size();
                        kinds.add(kind);
                        examples.add(member);
                    }
                }
                tags[i] = tag;
            }
            census = new Census(tags, examples.toArray());
        }
        return census;
    }

    private synchronized Index index() {
        if (index == null) {
            // Hashing in a pass of its own lets the misses in the table overlap.
            int[] firsts = new int[members.length];
            Helpers.forRanges(members.length, (start, end) -> {
                for (int i = start; i < end; i++) {
                    firsts[i] = System.identityHashCode(members[i]);
                }
            });
            int[] table = new int[(int) Math.min(2L * members.length + 1, Integer.MAX_VALUE - 8)];
            boolean hasDuplicates = false;
            for (int i = 0; i < members.length; i++) {
                int slot = members[i] == null ? -1 : slotOf(table, members[i], firsts[i]);
                if (slot >= 0 && table[slot] == 0) {
                    table[slot] = i + 1;
                }
                firsts[i] = slot < 0 ? i : table[slot] - 1;
                hasDuplicates |= firsts[i] != i;
            }
            index = new Index(table, firsts, hasDuplicates);
        }
        return index;
    }

    /** Where an object is in the table, or else where it would go. */
    private int slotOf(int[] table, @Nullable Object object, int hash) {
        int slot = (int) ((Integer.toUnsignedLong(hash * 0x9e3779b9) * table.length) >>> 32);
        while (table[slot] != 0 && members[table[slot] - 1] != object) {
            slot = slot + 1 == table.length ? 0 : slot + 1;
        }
        return slot;
    }

    int[] firstPositions() {
        return index().firsts;
    }

    boolean hasDuplicates() {
        return index().hasDuplicates;
    }

    /** The first position of each of some objects, or -1 for one that is no member. */
    int[] positionsOf(@Nullable Object[] objects) {
        int[] table = objects.length <= FEW ? null : index().table;
        int[] positions = new int[objects.length];
        for (int i = 0; i < objects.length; i++) {
            positions[i] = table == null
                    ? search(objects[i])
                    : table[slotOf(table, objects[i], System.identityHashCode(objects[i]))] - 1;
        }
        return positions;
    }

    private int search(@Nullable Object object) {
        for (int i = 0; i < members.length && object != null; i++) {
            if (members[i] == object) {
                return i;
            }
        }
        return -1;
    }

    synchronized Rows rows(Class<?> type) {
        Rows known = rows.get(type);
        if (known == null) {
            known = measure(type);
            rows.put(type, known);
        }
        return known;
    }

    private Rows measure(Class<?> type) {
        int[] firsts = firstPositions();
        int[] offsets = new int[members.length];
        int[] lengths = new int[members.length];
        int[] distinct = new int[members.length];
        int count = 0;
        long total = 0;
        int longest = 0;
        for (int i = 0; i < members.length; i++) {
            if (type.isInstance(members[i])) {
                lengths[i] = Array.getLength(members[i]);
                longest = Math.max(longest, lengths[i]);
                offsets[i] = firsts[i] == i ? (int) total : offsets[firsts[i]];
                if (firsts[i] == i) {
                    distinct[count++] = i;
                    total += lengths[i];
                }
            }
        }
        boolean isRectangular = count > 0 && count == members.length && total == (long) count * longest;
        return new Rows(offsets, lengths, Arrays.copyOf(distinct, count), total, longest, isRectangular);
    }

    /** Copies the rows of a primitive type to an address, end to end. */
    void pack(Class<?> type, long address) throws Throwable {
        Rows all = rows(type);
        long base = Heap.baseOf(type);
        long size = Heap.sizeOf(type.descriptorString().charAt(1));
        Helpers.forRanges(all.distinct.length, (start, end) -> {
            for (int i = start; i < end; i++) {
                int row = all.distinct[i];
                Heap.copy(members[row], base, null, address + all.offsets[row] * size, all.lengths[row] * size);
            }
        });
    }

    /**
     * The reverse of {@link #pack}.
     *
     * @param before the address of earlier contents, so that only what differs from them is written, or zero
     */
    void unpack(Class<?> type, long address, long before) throws Throwable {
        Rows all = rows(type);
        char kind = type.descriptorString().charAt(1);
        long base = Heap.baseOf(type);
        long size = Heap.sizeOf(kind);
        Helpers.forRanges(all.distinct.length, (start, end) -> {
            for (int i = start; i < end; i++) {
                int row = all.distinct[i];
                long first = all.offsets[row] * size;
                if (before == 0 && kind != 'Z') {
                    Heap.copy(null, address + first, members[row], base, all.lengths[row] * size);
                    continue;
                }
                for (long at = 0; at < all.lengths[row] * size; at += size) {
                    long bits = Heap.bits(null, address + first + at, kind);
                    if (before == 0 || bits != Heap.bits(null, before + first + at, kind)) {
                        Heap.setBits(members[row], base + at, kind, bits);
                    }
                }
            }
        });
    }

    /** The elements of the rows of a type, in one array of that type. */
    Object join(Class<?> type) {
        Rows all = rows(type);
        Object joined = Array.newInstance(type.componentType(), Math.toIntExact(all.total));
        for (int row : all.distinct) {
            System.arraycopy(members[row], 0, joined, all.offsets[row], all.lengths[row]);
        }
        return joined;
    }

    /** The reverse of {@link #join}, for the elements that are marked. */
    void split(Object joined, byte[] isChanged) {
        Rows all = rows(joined.getClass());
        for (int row : all.distinct) {
            int offset = all.offsets[row];
            for (int start = 0, end = 0; start < all.lengths[row]; start = ++end) {
                while (end < all.lengths[row] && isChanged[offset + end] != 0) {
                    end++;
                }
                System.arraycopy(joined, offset + start, members[row], start, end - start);
            }
        }
    }
}
