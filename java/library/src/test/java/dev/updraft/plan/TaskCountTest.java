package dev.updraft.plan;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.exceptions.TornadoTaskRuntimeException;

class TaskCountTest {
    @Test
    void aGraphTakesTheStatedNumberOfTasksAndNoMore() {
        TaskGraph graph = new TaskGraph("g");
        for (int task = 0; task < 100_000; task++) {
            graph.task("t" + task, () -> {});
        }
        String message = assertThrows(TornadoTaskRuntimeException.class, () -> graph.task("last", () -> {}))
                .getMessage();
        assertTrue(message.contains("100000"), message);
    }
}
