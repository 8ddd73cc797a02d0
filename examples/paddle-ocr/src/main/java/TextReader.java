import java.awt.Rectangle;
import java.awt.image.BufferedImage;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** Finds and reads the level lines of text in a picture, with the two models of PP-OCR. */
final class TextReader {
    /** Runs a model on one picture: its blue, green and red planes, of a height and a width. */
    interface Model {
        float[] run(float[] planes, int height, int width);
    }

    private static final int SIZE_STEP = 32; // the detector takes sizes that are multiples of this
    private static final float TEXT_FROM = 0.3f; // the probability above which a pixel is part of a line
    private static final double GROWTH = 1.6; // the detector marks only the core of each line
    private static final int LINE_HEIGHT = 48;

    private final Model detector;
    private final Model recogniser;
    private final List<String> characters = new ArrayList<>();

    /** The alphabet is the recogniser's, with one character in each entry. */
    TextReader(Model detector, Model recogniser, List<String> alphabet) {
        this.detector = detector;
        this.recogniser = recogniser;
        characters.add(""); // the recogniser's first class means "nothing here", and its last is the space
        characters.addAll(alphabet);
        characters.add(" ");
    }

    /** Returns the lines, from top to bottom. */
    List<String> read(BufferedImage picture) {
        List<String> lines = new ArrayList<>();
        for (Rectangle box : findLines(picture)) {
            lines.add(readLine(picture, box));
        }
        return lines;
    }

    private List<Rectangle> findLines(BufferedImage picture) {
        int width = roundUp(picture.getWidth());
        int height = roundUp(picture.getHeight());
        float[] probabilities = detector.run(planes(picture, new Rectangle(width, height), height, width), height, width);
        List<Rectangle> boxes = new ArrayList<>();
        for (int start = 0; start < probabilities.length; start++) {
            if (probabilities[start] > TEXT_FROM) {
                Rectangle core = takeRegion(probabilities, start, width);
                int margin = (int) (GROWTH * core.width * core.height / (2 * (core.width + core.height)));
                core.grow(margin, margin);
                if (margin > 1) { // a smaller region is noise
                    boxes.add(core);
                }
            }
        }
        return boxes;
    }

    private static int roundUp(int size) {
        return (size + SIZE_STEP - 1) / SIZE_STEP * SIZE_STEP;
    }

    /** Clears the pixels of text that are connected to one, and returns the box around them. */
    private static Rectangle takeRegion(float[] probabilities, int start, int width) {
        Rectangle box = new Rectangle(start % width, start / width, 1, 1);
        Deque<Integer> pending = new ArrayDeque<>();
        pending.push(start);
        while (!pending.isEmpty()) {
            int at = pending.pop();
            if (at < 0 || at >= probabilities.length || probabilities[at] <= TEXT_FROM) {
                continue;
            }
            probabilities[at] = 0;
            box.add(new Rectangle(at % width, at / width, 1, 1));
            pending.push(at - width);
            pending.push(at + width);
            pending.push(at % width > 0 ? at - 1 : -1);
            pending.push(at % width < width - 1 ? at + 1 : -1);
        }
        return box;
    }

    /** The recogniser gives a score for each character at each step along the line. */
    private String readLine(BufferedImage picture, Rectangle box) {
        int width = roundUp(box.width * LINE_HEIGHT / box.height);
        float[] scores = recogniser.run(planes(picture, box, LINE_HEIGHT, width), LINE_HEIGHT, width);
        StringBuilder line = new StringBuilder();
        int previous = 0;
        for (int step = 0; step < scores.length; step += characters.size()) {
            int best = 0;
            for (int candidate = 1; candidate < characters.size(); candidate++) {
                best = scores[step + candidate] > scores[step + best] ? candidate : best;
            }
            if (best != previous) { // a character lasts for several steps
                line.append(characters.get(best));
            }
            previous = best;
        }
        return line.toString().trim();
    }

    /** Scales a part of the picture to a size, with values from -1 to 1. Beyond its edges, the edges go on. */
    private static float[] planes(BufferedImage picture, Rectangle part, int height, int width) {
        float[] planes = new float[3 * height * width];
        for (int y = 0; y < height; y++) {
            for (int x = 0; x < width; x++) {
                int fromX = Math.max(0, Math.min(part.x + x * part.width / width, picture.getWidth() - 1));
                int fromY = Math.max(0, Math.min(part.y + y * part.height / height, picture.getHeight() - 1));
                int colour = picture.getRGB(fromX, fromY);
                for (int plane = 0; plane < 3; plane++) {
                    int level = colour >> (8 * plane) & 0xFF;
                    planes[(plane * height + y) * width + x] = level / 127.5f - 1;
                }
            }
        }
        return planes;
    }
}
