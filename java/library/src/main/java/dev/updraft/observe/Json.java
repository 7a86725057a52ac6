package dev.updraft.observe;

import java.util.HexFormat;
import java.util.Map;
import java.util.StringJoiner;

/** Writes maps of maps, numbers and text as JSON. The jar has no dependency that could. */
final class Json {
    private Json() {}

    /** Writes a value on one line. */
    static String compact(Object value) {
        return write(value, "", "");
    }

    /** Writes a value with one member to a line. */
    static String indented(Object value) {
        return write(value, "\n", "    ");
    }

    private static String write(Object value, String lineStart, String indent) {
        if (value instanceof Map<?, ?> map) {
            String inner = lineStart + indent;
            StringJoiner members = new StringJoiner("," + inner, "{" + inner, lineStart + "}");
            map.forEach((key, member) -> members.add(quoted(key) + ": " + write(member, inner, indent)));
            return members.toString();
        }
        boolean number = value instanceof Number given && Double.isFinite(given.doubleValue());
        return number ? value.toString() : quoted(value);
    }

    /** Escapes all but printable ASCII, so that the text survives any console's encoding. */
    private static String quoted(Object value) {
        StringBuilder text = new StringBuilder("\"");
        String.valueOf(value).chars().forEach(c -> {
            if (c < ' ' || c > '~') {
                text.append("\\u").append(HexFormat.of().toHexDigits((char) c));
            } else {
                text.append(c == '"' || c == '\\' ? "\\" : "").append((char) c);
            }
        });
        return text.append('"').toString();
    }
}
