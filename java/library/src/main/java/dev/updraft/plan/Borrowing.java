package dev.updraft.plan;

import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.DeviceContents.Loan;
import dev.updraft.engine.Session;
import dev.updraft.jvm.ObjectGraph;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * An object that a graph consumes from a graph of another plan.
 *
 * <p>On devices the two share its arrays. What cannot be shared, such as the fields of objects or data on the JVM
 * device, passes through the host's object whenever the other plan has run. The two plans are never locked at once.
 */
final class Borrowing {
    final int graph;

    private final Object object;
    private final Snapshot source;
    private final String consumer;

    /** The lender at the last visit, and the count of its plan's changes then. */
    private @Nullable Lender known;

    private long changes;

    private Borrowing(int graph, String consumer, Object object, Snapshot source) {
        this.graph = graph;
        this.consumer = consumer;
        this.object = object;
        this.source = source;
    }

    static List<Borrowing> of(List<Snapshot> plan) {
        List<Borrowing> all = new ArrayList<>();
        for (int graph = 0; graph < plan.size(); graph++) {
            for (Snapshot.Consumption consumption : plan.get(graph).consumed()) {
                Snapshot source = consumption.source();
                if (source != null && source.indexIn(plan) < 0) {
                    all.add(new Borrowing(graph, plan.get(graph).graph().name(), consumption.object(), source));
                }
            }
        }
        return all;
    }

    /** Says that the consumer has freed its memory. */
    synchronized void forget() {
        known = null;
    }

    /** Brings the consumer's graph up to date. The caller must hold no plan's lock. */
    @SuppressWarnings("ReferenceEquality")
    void refresh(Plan own, int device) {
        Lender lender = source.lender().get();
        Plan other = lender == null ? null : lender.plan.get();
        long now = other == null ? 0 : other.changes();
        boolean hasIt;
        synchronized (this) {
            hasIt = known != null;
            if (hasIt && known == lender && changes == now) {
                return;
            }
        }
        if (lender == null
                || other == null
                || !(share(other, lender.graph, own, device) || copy(other, lender.graph, own))) {
            if (!hasIt) {
                throw new TornadoRuntimeException("Graph " + consumer + " consumes from graph "
                        + source.graph().name() + ", but no open plan has that "
                        + object.getClass().getSimpleName()
                        + " on a device. Execute the producer's plan first, and keep it open until this one has run.");
            }
        }
        synchronized (this) {
            known = lender;
            changes = now;
        }
    }

    private boolean share(Plan other, int producer, Plan own, int device) {
        List<Object> arrays = ObjectGraph.arraysIn(object);
        IdentityHashMap<Object, Loan> loans = new IdentityHashMap<>();
        try {
            other.withSession(false, session -> {
                for (Object array : device >= 0 ? arrays : List.of()) {
                    Loan loan =
                            session instanceof DeviceContents contents ? contents.lend(producer, array, device) : null;
                    if (loan != null) {
                        loans.put(array, loan);
                    }
                }
                return true;
            });
            return !loans.isEmpty()
                    && loans.size() == arrays.size()
                    && own.withSession(true, session -> borrowAll(session, loans));
        } finally {
            loans.values().forEach(Loan::end);
        }
    }

    private boolean borrowAll(Session session, IdentityHashMap<Object, Loan> loans) {
        return session instanceof DeviceContents contents
                && loans.entrySet().stream().allMatch(it -> contents.borrow(graph, it.getKey(), it.getValue()));
    }

    private boolean copy(Plan other, int producer, Plan own) {
        return other.withSession(false, session -> session.download(producer, object))
                && own.withSession(true, session -> {
                    session.upload(graph, new Object[] {object});
                    return true;
                });
    }
}
