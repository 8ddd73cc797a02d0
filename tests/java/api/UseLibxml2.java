import static com.acme.libxml2.C.*;

import java.lang.foreign.Arena;

/** Parses a document, and reads it through the fields of its nodes. */
public final class UseLibxml2 {
    private UseLibxml2() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            String text = "<list><item>tea</item></list>";
            var document = xmlReadMemory(text, text.length(), "list.xml", "UTF-8", XML_PARSE_NONET);
            var item = xmlDocGetRootElement(document).children();
            var content = xmlNodeGetContent(item);
            System.out.println(item.name().getString(0) + " " + xmlStrEqual(content, arena.allocateFrom("tea")));
        }
    }
}
