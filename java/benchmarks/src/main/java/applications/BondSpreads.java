package applications;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Bootstraps a curve from par rates, solves each bond's spread over it, and totals key-rate risk by book. */
final class BondSpreads implements Problem {
    private static final int YEARS = 30, BOOKS = 200, BUCKETS = 6;

    private record Bond(double coupon, double maturity, int frequency, double price, double notional, int book) {
        int payments() {
            return (int) Math.ceil(maturity * frequency);
        }

        /** Payments are numbered back from maturity. */
        double time(int k) {
            return maturity - (double) k / frequency;
        }

        double amount(int k) {
            return coupon / frequency + (k == 0 ? 1 : 0);
        }
    }

    private record Curve(double[] logDiscount) {
        static Curve fromPar(double[] par) {
            double[] logs = new double[YEARS + 1];
            double annuity = 0;
            for (int year = 1; year <= YEARS; year++) {
                double discount = (1 - par[year - 1] * annuity) / (1 + par[year - 1]);
                annuity += discount;
                logs[year] = Math.log(discount);
            }
            return new Curve(logs);
        }

        double discount(double time, double spread) {
            int year = (int) time;
            return Math.exp(
                    logDiscount[year] + (time - year) * (logDiscount[year + 1] - logDiscount[year]) - spread * time);
        }
    }

    private final List<Bond> bonds;
    private final double[] par = new double[YEARS], spreads, durations, risk = new double[BOOKS * BUCKETS];

    BondSpreads(boolean large) {
        bonds = IntStream.range(0, large ? 500_000 : 2000)
                .mapToObj(i -> new Bond(
                        0.02 + 0.05 * Hash.unit(1, i),
                        0.5 + 29.0 * Hash.unit(2, i),
                        1 << Hash.below(3, i, 3),
                        0.85 + 0.2 * Hash.unit(4, i),
                        1e5 * (1 + Hash.below(5, i, 50)),
                        Hash.below(6, i, BOOKS)))
                .toList();
        Arrays.setAll(par, year -> 0.02 + 0.02 * year / (year + 5));
        spreads = new double[bonds.size()];
        durations = new double[bonds.size()];
    }

    private static double spread(Bond bond, Curve curve) {
        double spread = 0;
        for (int round = 0; round < 20; round++) {
            double value = 0, slope = 0;
            for (int k = 0; k < bond.payments(); k++) {
                double present = bond.amount(k) * curve.discount(bond.time(k), spread);
                value += present;
                slope += present * bond.time(k);
            }
            double step = (value - bond.price()) / slope;
            spread += step;
            if (Math.abs(step) < 1e-7) break;
        }
        return spread;
    }

    private void measure(Curve curve, @Reduce double[] byBook) {
        for (@Parallel int i = 0; i < bonds.size(); i++) {
            Bond bond = bonds.get(i);
            double[] exposure = new double[BUCKETS];
            for (int k = 0; k < bond.payments(); k++) {
                double time = bond.time(k);
                exposure[(int) time / 5] += time * bond.amount(k) * curve.discount(time, spreads[i]);
            }
            double total = 0;
            for (int b = 0; b < BUCKETS; b++) {
                total += exposure[b];
                byBook[bond.book() * BUCKETS + b] += 1e-4 * bond.notional() * exposure[b];
            }
            durations[i] = total / bond.price();
        }
    }

    private void analyse() {
        Curve curve = Curve.fromPar(par);
        IntStream.range(0, bonds.size()).parallel().forEach(i -> spreads[i] = spread(bonds.get(i), curve));
        Arrays.fill(risk, 0);
        measure(curve, risk);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, bonds, par)
                .task("analyse", () -> analyse())
                .transferToHost(DataTransferMode.UNDER_DEMAND, risk, spreads, durations);
    }

    @Override
    public void onJvm() {
        analyse();
    }

    @Override
    public Object[] results() {
        return new Object[] {risk, spreads, durations};
    }

    @Override
    public double tolerance() {
        return 1e-9;
    }
}
