package programs.data;

import dev.updraft.Atomics;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** An open-addressing set of non-zero longs. Its capacity is a power of two. */
record LongTable(long[] keys) {
    static final long EMPTY = 0;

    int home(long key) {
        return (int) (key * 0x9e3779b97f4a7c15L >>> 32) & keys.length - 1;
    }

    void clear() {
        for (@Parallel int slot = 0; slot < keys.length; slot++) {
            keys[slot] = EMPTY;
        }
    }

    /** The key's slot, claimed if the key is new. */
    int insert(long key) {
        for (int slot = home(key); ; slot = slot + 1 & keys.length - 1) {
            long found = Atomics.compareAndExchange(keys, slot, EMPTY, key);
            if (found == EMPTY || found == key) {
                return slot;
            }
        }
    }

    /** The key's slot, or -1. */
    int find(long key) {
        for (int slot = home(key); keys[slot] != EMPTY; slot = slot + 1 & keys.length - 1) {
            if (keys[slot] == key) {
                return slot;
            }
        }
        return -1;
    }
}
