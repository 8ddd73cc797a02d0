package dev.packager.common;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A command line of the tool. A value is joined to its option, so that it cannot be taken for another option. */
public final class Arguments {
    private static final List<String> REPORT_ENDINGS = Arrays.asList("html", "json", "md", "sarif", "xml");

    private final List<String> words = new ArrayList<>();
    private final List<File> reports = new ArrayList<>();

    public Arguments(String... start) {
        words.addAll(Arrays.asList(start));
    }

    /** Nothing is added for null. */
    public Arguments with(String option, Object value) {
        if (value != null) {
            words.add(option + "=" + value);
        }
        return this;
    }

    public Arguments withEach(String option, List<String> values) {
        if (values != null) {
            values.forEach(value -> with(option, value.trim()));
        }
        return this;
    }

    public Arguments withFlag(String option, boolean isSet) {
        if (isSet) {
            words.add(option);
        }
        return this;
    }

    /** Gives the tool a command to run and watch. The words are quoted for a POSIX shell. */
    public Arguments withCommandToRun(List<String> command) {
        List<String> quoted = new ArrayList<>();
        command.forEach(word -> quoted.add("'" + word.replace("'", "'\\''") + "'"));
        return with("--run", command.isEmpty() ? null : String.join(" ", quoted));
    }

    /** A file that does not exist is left out, unless it is about to be written. */
    public Arguments withConfig(File config, boolean mayBeNew) {
        return with("--config", config.isFile() || mayBeNew ? config : null);
    }

    /** The folder is the plug-in's own. Earlier reports are removed now, in case the tool cannot even be started. */
    public Arguments withReportsIn(Path folder) throws IOException {
        for (String ending : REPORT_ENDINGS) {
            Files.deleteIfExists(folder.resolve("report." + ending));
            with("--report", folder.resolve("report." + ending));
            reports.add(folder.resolve("report." + ending).toFile());
        }
        return this;
    }

    /** Tells whether the tool has written every report that it was asked for. */
    boolean hasItsReports() {
        return reports.stream().allMatch(report -> report.length() > 0);
    }

    public List<String> words() {
        return words;
    }
}
