package yardstick;

/** Problem sizes: milliseconds on a small CPU; mid-sized with awkward dimensions; enough to fill a large GPU. */
public enum Size {
    SMALL,
    ODD,
    LARGE;

    public int pick(int small, int odd, int large) {
        return switch (this) {
            case SMALL -> small;
            case ODD -> odd;
            case LARGE -> large;
        };
    }
}
