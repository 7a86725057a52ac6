package programs.data;

/** The columns of TPC-H's lineitem, at scale factor 10 when large. Money is in cents and rates in percent. */
final class LineItem {
    static int rows(boolean large) {
        return large ? 59_986_052 : 100_003;
    }

    static int shipDate(int i) {
        return Gen.below(1, i, 2526);
    }

    static int quantity(int i) {
        return 1 + Gen.below(2, i, 50);
    }

    static int price(int i) {
        return 90_000 + Gen.below(3, i, 10_000_000);
    }

    static int discount(int i) {
        return Gen.below(4, i, 11);
    }

    static int tax(int i) {
        return Gen.below(5, i, 9);
    }

    static int status(int i) {
        return shipDate(i) > 1263 ? 1 : 0;
    }

    static int returnFlag(int i) {
        return shipDate(i) > 1248 ? 1 : 2 * Gen.below(6, i, 2);
    }
}
