package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A task that can only leave its caller with nothing says so. */
class SlipsTest {
    private final int[] values = {1, 2, 3};

    private static int sum(int[] terms) {
        int sum = 0;
        for (int term : terms) {
            sum += term;
        }
        return sum;
    }

    private static int[] cleared(int[] array) {
        array[0] = 0;
        return array;
    }

    @Test
    void aDroppedValueIsNamedOnce() {
        for (Runnable slip :
                List.<Runnable>of(() -> Updraft.run(SlipsTest::sum, values), () -> Updraft.run(() -> sum(values)))) {
            String notice = Console.during(slip).err();
            assertTrue(notice.contains("SlipsTest.sum") && notice.contains("Updraft.call"), notice);
            assertEquals("", Console.during(slip).err());
        }
    }

    @Test
    void aTaskWithAnotherResultMayDropItsValue() {
        assertEquals(
                "",
                Console.during(() -> Updraft.run(SlipsTest::cleared, values)).err());
    }
}
