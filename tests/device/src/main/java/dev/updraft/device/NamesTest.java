package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Names that mean something to a driver, or that it cannot spell, never reach it as they are. */
@SuppressWarnings("UnicodeInCode")
final class NamesTest {
    private static void kernel(int[] global) {
        global[0] += 1;
    }

    private static void entry(int[] reg) {
        reg[0] *= 2;
    }

    private static void sin(int[] half) {
        half[0] += 3;
    }

    private static void 行列$größe(int[] 値) {
        値[0] *= 5;
    }

    @Test
    void keywordsAndOtherScriptsAreHarmless() {
        int[] value = {1};
        Oracle.execute(new TaskGraph("*/ \"\\\n")
                .task("__kernel", NamesTest::kernel, value)
                .task(".entry", NamesTest::entry, value)
                .task("%s\0", NamesTest::sin, value)
                .task("😀", NamesTest::行列$größe, value)
                .transferToHost(EVERY_EXECUTION, value));
        assertArrayEquals(new int[] {35}, value);
    }
}
