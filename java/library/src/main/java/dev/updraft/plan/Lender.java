package dev.updraft.plan;

import java.lang.ref.WeakReference;

/** One graph of a plan, as other plans see it. It does not keep the plan alive. */
public final class Lender {
    final WeakReference<Plan> plan;
    final int graph;

    private boolean isKnown;

    Lender(Plan plan, int graph) {
        this.plan = new WeakReference<>(plan);
        this.graph = graph;
    }

    /** Makes the graph's data known to other plans. The first time, says if it is about to miss another plan's. */
    void offer(Plan own, Member member) {
        member.snapshot.lender().lazySet(this);
        if (!isKnown) {
            isKnown = true;
            StaleUploads.check(own, member.graph);
        }
    }
}
