package dev.packager.paddle.djl;

import ai.djl.engine.EngineException;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.AbstractSymbolBlock;
import ai.djl.nn.ParameterList;
import ai.djl.training.ParameterStore;
import ai.djl.util.PairList;
import dev.packager.paddle.PaddleException;
import dev.packager.paddle.Predictor;
import dev.packager.paddle.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Runs a model for all of its DJL predictors. */
final class PaddleBlock extends AbstractSymbolBlock {
    private final Predictor predictor;

    PaddleBlock(Predictor predictor) {
        this.predictor = predictor;
    }

    void close() {
        predictor.close();
    }

    /** Inputs are matched by name if each has one of the model's names, and otherwise by position. */
    @Override
    protected NDList forwardInternal(
            ParameterStore store, NDList inputs, boolean isTraining, PairList<String, Object> parameters) {
        List<String> names = predictor.inputNames();
        if (inputs.size() != names.size()) {
            throw new IllegalArgumentException("The model takes " + names + ", and got " + inputs.size() + " inputs.");
        }
        boolean isByName = inputs.stream().allMatch(input -> names.contains(input.getName()));
        Map<String, Tensor> tensors = new HashMap<>();
        for (int i = 0; i < inputs.size(); i++) {
            tensors.put(isByName ? inputs.get(i).getName() : names.get(i), tensorOf(inputs.get(i)));
        }
        NDManager manager = inputs.isEmpty() ? store.getManager() : inputs.head().getManager();
        NDList outputs = new NDList();
        try {
            predictor.run(tensors).forEach((name, tensor) -> outputs.add(arrayOf(name, tensor, manager)));
        } catch (PaddleException error) {
            throw new EngineException(error.getMessage(), error);
        }
        return outputs;
    }

    private static Tensor tensorOf(NDArray array) {
        for (dev.packager.paddle.DataType type : dev.packager.paddle.DataType.values()) {
            if (inDjl(type) == array.getDataType()) {
                return Tensor.of(type, PaddleArray.bytesOf(array), array.getShape().getShape());
            }
        }
        throw new IllegalArgumentException("Paddle takes no input of " + array.getDataType() + ". Convert it first.");
    }

    private static NDArray arrayOf(String name, Tensor tensor, NDManager manager) {
        Shape shape = new Shape(tensor.shape());
        NDArray array = manager instanceof PaddleManager
                ? ((PaddleManager) manager).wrap(tensor.bytes().array(), shape, inDjl(tensor.type()))
                : manager.create(tensor.bytes(), shape, inDjl(tensor.type()));
        array.setName(name);
        return array;
    }

    private static DataType inDjl(dev.packager.paddle.DataType type) {
        return type == dev.packager.paddle.DataType.BOOL ? DataType.BOOLEAN : DataType.valueOf(type.name());
    }

    @Override
    public PairList<String, Shape> describeInput() {
        return withUnknownShapes(predictor.inputNames());
    }

    @Override
    public PairList<String, Shape> describeOutput() {
        return withUnknownShapes(predictor.outputNames());
    }

    private static PairList<String, Shape> withUnknownShapes(List<String> names) {
        PairList<String, Shape> described = new PairList<>();
        names.forEach(name -> described.add(name, new Shape(-1)));
        return described;
    }

    @Override
    public ParameterList getDirectParameters() {
        return new ParameterList();
    }
}
