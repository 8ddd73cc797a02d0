package dev.packager.paddle;

import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;

/**
 * A Paddle model that is ready to run.
 *
 * <pre>{@code
 * try (Predictor predictor = Predictor.load(Paths.get("model"))) {
 *     float[] scores = predictor.run(Tensor.of(pixels, 1, 3, 224, 224)).get(0).floats();
 * }
 * }</pre>
 *
 * <p>Threads may share one predictor. As many of them as there are processors run at once, on one copy of the weights,
 * and the others wait. Close it to free its native memory.
 */
public final class Predictor implements AutoCloseable {
    private final List<String> inputNames;
    private final List<String> outputNames;
    private final Semaphore turns = new Semaphore(Runtime.getRuntime().availableProcessors(), true);
    // A native predictor serves one thread at a time, so there is one for each thread that runs at once.
    private final List<Long> all = new ArrayList<>();
    private final Deque<Long> idle = new ArrayDeque<>();
    private boolean isClosed;
    private volatile boolean usesOneDnn;

    private Predictor(long first) {
        all.add(first);
        idle.add(first);
        inputNames = Collections.unmodifiableList(Arrays.asList(Bridge.inputNames(first)));
        outputNames = Collections.unmodifiableList(Arrays.asList(Bridge.outputNames(first)));
        usesOneDnn = Bridge.usesOneDnn(first);
    }

    /** Loads a model with the default options. */
    public static Predictor load(Path model) {
        return load(model, new Options());
    }

    /**
     * Loads a model, and Paddle's libraries if they are not loaded yet.
     *
     * @param model the model's folder, or its {@code .pdmodel} or {@code .json} file
     * @param options how to run it
     * @return the predictor, which the caller must close
     * @throws PaddleException if the model is missing or cannot be used
     * @throws UnsatisfiedLinkError if Paddle's libraries cannot be loaded
     */
    public static Predictor load(Path model, Options options) {
        ModelFiles files = ModelFiles.at(model);
        Paddle.load();
        if (options.gpu >= 0) {
            Paddle.requireCuda();
        }
        return new Predictor(Bridge.create(
                files.program, files.parameters, options.oneDnn.ordinal(), options.threads, options.gpu, options.isQuiet));
    }

    /** Returns the names of the model's inputs, in its own order. */
    public List<String> inputNames() {
        return inputNames;
    }

    /** Returns the names of the model's outputs, in its own order. */
    public List<String> outputNames() {
        return outputNames;
    }

    /** Tells whether the model runs on oneDNN. A run can turn that off; see {@link OneDnn#AUTO}. */
    public boolean usesOneDnn() {
        return usesOneDnn;
    }

    /**
     * Runs the model on named inputs.
     *
     * @param inputs a tensor for each of {@link #inputNames}
     * @return the outputs by name, in the model's order
     * @throws PaddleException if Paddle cannot run it, as with a wrong shape or type
     */
    public Map<String, Tensor> run(Map<String, Tensor> inputs) {
        if (inputs.size() != inputNames.size() || !inputs.keySet().containsAll(inputNames)) {
            throw new IllegalArgumentException("The model takes " + inputNames + ", and got " + inputs.keySet() + ".");
        }
        List<Tensor> outputs = run(inputNames.stream().map(inputs::get).toArray(Tensor[]::new));
        Map<String, Tensor> named = new LinkedHashMap<>();
        for (int i = 0; i < outputs.size(); i++) {
            named.put(outputNames.get(i), outputs.get(i));
        }
        return named;
    }

    /**
     * Runs the model.
     *
     * @param inputs the inputs, in the order of {@link #inputNames}
     * @return the outputs, in the order of {@link #outputNames}
     * @throws PaddleException if Paddle cannot run it, as with a wrong shape or type
     */
    public List<Tensor> run(Tensor... inputs) {
        if (inputs.length != inputNames.size()) {
            throw new IllegalArgumentException("The model takes " + inputNames + ", and got " + inputs.length + " inputs.");
        }
        turns.acquireUninterruptibly();
        try {
            long predictor = take();
            try {
                return runOn(predictor, inputs);
            } finally {
                giveBack(predictor);
            }
        } finally {
            turns.release();
        }
    }

    private List<Tensor> runOn(long predictor, Tensor[] inputs) {
        int[] types = new int[inputs.length];
        int[][] shapes = new int[inputs.length][];
        long[][][] lods = new long[inputs.length][][];
        Object[] elements = new Object[inputs.length];
        for (int i = 0; i < inputs.length; i++) {
            Tensor input = inputs[i];
            types[i] = input.type().ordinal();
            shapes[i] = input.shape;
            lods[i] = input.lod;
            elements[i] = input.elements;
        }
        Bridge.run(predictor, types, shapes, lods, elements);
        usesOneDnn = Bridge.usesOneDnn(predictor);
        List<Tensor> outputs = new ArrayList<>();
        for (int i = 0; i < outputNames.size(); i++) {
            outputs.add(Tensor.output(predictor, i));
        }
        return outputs;
    }

    private synchronized long take() {
        if (isClosed) {
            throw new IllegalStateException("The predictor is closed.");
        }
        if (!idle.isEmpty()) {
            return idle.pop();
        }
        long copy = Bridge.copy(all.get(0));
        all.add(copy);
        return copy;
    }

    private synchronized void giveBack(long predictor) {
        idle.push(predictor);
        freeIfUnused();
    }

    private void freeIfUnused() {
        if (isClosed && idle.size() == all.size()) {
            all.clear();
            while (!idle.isEmpty()) {
                Bridge.destroy(idle.pop());
            }
        }
    }

    /** Frees the model's memory. Runs that are under way finish first, and later ones throw. */
    @Override
    public synchronized void close() {
        isClosed = true;
        freeIfUnused();
    }
}
