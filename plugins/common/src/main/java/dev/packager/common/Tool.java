package dev.packager.common;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Runs packager. Every rule lives there, and none in a plug-in. */
public final class Tool {
    private static final int FAILED = 1;
    private static final int WRONG_USAGE = 2;

    private final List<String> command;
    private final String ifAbsent;
    private final Map<String, String> variables = new HashMap<>();

    private Tool(List<String> command, String ifAbsent) {
        this.command = command;
        this.ifAbsent = ifAbsent;
    }

    /** From a runtime jar, which is unpacked below the cache. */
    public static Tool inJar(Path jar, Path cache) throws IOException {
        return new Tool(RuntimeJar.command(jar, cache), "If " + cache + " is mounted noexec, name an installed one.");
    }

    /** One that pip has installed. The reason says why no runtime jar is used. */
    public static Tool installed(String program, String reason) {
        return new Tool(Collections.singletonList(program), reason
                + " With Python 3.11 or later, run `pip install .` in a clone of packager. Then put it on the PATH,"
                + " or name it with the setting `executable`.");
    }

    /** Says what an exit status other than 0 means. Python too exits with 1, if it cannot even start the tool. */
    public static String explain(int status, Arguments arguments, String ifItFails) {
        if (status == FAILED && arguments.hasItsReports()) {
            return ifItFails;
        }
        return status == WRONG_USAGE ? "packager refused its settings."
                : "The check is incomplete: packager found no error, but could not finish. Its output says what it needs.";
    }

    /** Its downloads then follow the mirror and the proxy in this file. */
    public Tool withMavenSettings(File settings) {
        if (settings != null) {
            variables.put("PACKAGER_MAVEN_SETTINGS", settings.getAbsolutePath());
        }
        return this;
    }

    /** Returns its exit status, having handed over each line that it printed. */
    public int run(List<String> arguments, File folder, Consumer<String> lines) throws IOException {
        List<String> words = new ArrayList<>(command);
        words.addAll(arguments);
        ProcessBuilder builder = new ProcessBuilder(words).directory(folder).redirectErrorStream(true);
        builder.environment().putAll(variables);
        builder.environment().put("PYTHONUTF8", "1");
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        Process process;
        try {
            process = builder.start();
        } catch (IOException absent) {
            throw new IOException("Cannot start " + command.get(0) + ". " + ifAbsent, absent);
        }
        try (BufferedReader output =
                new BufferedReader(new InputStreamReader(process.getInputStream(), StandardCharsets.UTF_8))) {
            process.getOutputStream().close();
            output.lines().forEach(lines);
            return process.waitFor();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new IOException("packager was interrupted", interrupted);
        } finally {
            process.destroy();
        }
    }
}
