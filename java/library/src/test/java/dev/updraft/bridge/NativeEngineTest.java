package dev.updraft.bridge;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.engine.Session;
import java.util.List;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

class NativeEngineTest {
    @Test
    void aPanicBecomesAnExceptionAndTheSessionGoesOn() {
        try (Session session = NativeEngine.load().open(List.of())) {
            // The public API checks indices, so the library takes a bad one for a bug of its own.
            String message = assertThrows(TornadoRuntimeException.class, () -> session.execute(5))
                    .getMessage();
            assertTrue(message.startsWith("Updraft has a bug"), message);
            assertEquals(0, session.memoryInUse());
        }
    }

    @Test
    void aClosedSessionNeverReachesTheLibrary() {
        Session session = NativeEngine.load().open(List.of());
        session.close();
        session.close();
        assertThrows(TornadoRuntimeException.class, session::memoryInUse);
    }
}
