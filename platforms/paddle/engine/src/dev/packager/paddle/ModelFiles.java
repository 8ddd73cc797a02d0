package dev.packager.paddle;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;

/** Finds the two files of a model: its program, and its parameters. */
final class ModelFiles {
    // Where a model has both formats, the older is taken, since every Paddle reads it and oneDNN fails less on it.
    private static final String[] PROGRAM_ENDINGS = {".pdmodel", ".json"};
    private static final String PARAMETERS_ENDING = ".pdiparams";
    private static final String[][] NAMES_OF_PADDLE_1 = {{"__model__", "__params__"}, {"model", "params"}};

    final String program;
    final String parameters; // null if `program` is a folder with a file for each parameter

    private ModelFiles(Path program, Path parameters) {
        this.program = program.toString();
        this.parameters = parameters == null ? null : parameters.toString();
    }

    /** The path is the model's folder, its program, or the start of its files' names. */
    static ModelFiles at(Path given) {
        Path path = given.toAbsolutePath();
        try {
            if (Files.isDirectory(path)) {
                return inFolder(path);
            }
            if (!Files.isDirectory(path.getParent())) {
                throw absent(path);
            }
            return named(path, filesIn(path.getParent()));
        } catch (IOException error) {
            throw new PaddleException(path + " cannot be read: " + error + ". Check its permissions.");
        }
    }

    /** Returns the files by their names in lower case. */
    private static Map<String, Path> filesIn(Path folder) throws IOException {
        Map<String, Path> files = new TreeMap<>();
        try (DirectoryStream<Path> children = Files.newDirectoryStream(folder, Files::isRegularFile)) {
            children.forEach(child -> files.put(lowerCaseName(child), child));
        }
        return files;
    }

    private static String lowerCaseName(Path path) {
        return path.getFileName().toString().toLowerCase(Locale.ROOT);
    }

    private static ModelFiles named(Path path, Map<String, Path> files) {
        String name = lowerCaseName(path);
        for (String ending : PROGRAM_ENDINGS) {
            if (name.endsWith(ending) && Files.isRegularFile(path)) {
                return withParameters(path, ending, files);
            }
        }
        for (String ending : PROGRAM_ENDINGS) {
            if (files.containsKey(name + ending)) {
                return withParameters(files.get(name + ending), ending, files);
            }
        }
        throw absent(path);
    }

    private static String parametersName(String programName, String ending) {
        return programName.substring(0, programName.length() - ending.length()) + PARAMETERS_ENDING;
    }

    private static ModelFiles withParameters(Path program, String ending, Map<String, Path> files) {
        String name = parametersName(lowerCaseName(program), ending);
        if (!files.containsKey(name)) {
            throw new PaddleException(program + " has no " + name + " beside it. Copy both files of the model.");
        }
        return new ModelFiles(program, files.get(name));
    }

    private static ModelFiles inFolder(Path folder) throws IOException {
        Map<String, Path> files = filesIn(folder);
        for (String ending : PROGRAM_ENDINGS) {
            List<Path> programs = new ArrayList<>();
            files.forEach((name, file) -> {
                boolean isProgram = name.endsWith(ending) && !name.startsWith("._"); // macOS leaves those in archives
                if (isProgram && (!ending.equals(".json") || files.containsKey(parametersName(name, ending)))) {
                    programs.add(file);
                }
            });
            if (programs.size() > 1) {
                throw new PaddleException(folder + " holds several models: " + programs + ". Give the path of one.");
            }
            if (programs.size() == 1) {
                return withParameters(programs.get(0), ending, files);
            }
        }
        for (String[] names : NAMES_OF_PADDLE_1) {
            if (files.containsKey(names[0]) && files.containsKey(names[1])) {
                return new ModelFiles(files.get(names[0]), files.get(names[1]));
            }
        }
        if (files.containsKey("__model__")) {
            return new ModelFiles(folder, null);
        }
        throw absent(folder);
    }

    private static PaddleException absent(Path path) {
        return new PaddleException("There is no Paddle model at " + path + ". Give a folder that holds "
                + "inference.pdiparams, with inference.pdmodel or inference.json.");
    }
}
