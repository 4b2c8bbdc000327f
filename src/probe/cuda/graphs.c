/* The creation of graphs and their nodes, which CUPTI tells of by callback alone. */
#include "probe/cuda/cuda.h"

enum {
    REMEMBERED_GRAPHS = 65536,
};

/* Each is an executable graph's id << 32, plus its graph's. Ids count up, so few collide. */
static _Atomic uint64_t sources[REMEMBERED_GRAPHS];

uint32_t graph_of_executable(uint32_t executable)
{
    uint64_t entry = sources[executable % REMEMBERED_GRAPHS];
    return entry >> 32 == executable ? (uint32_t)entry : 0;
}

static void enable(uint32_t id)
{
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
}

/* Tracing whole graphs can crash before 12.5 Update 1, which has the same number as 12.5. */
bool graphs_are_traced_by_node(void)
{
    return weft_config->cuda.graph_nodes || cupti.version < VERSION_OF_CUDA_12_6;
}

void graphs_start(void)
{
    enable(CUPTI_CBID_RESOURCE_GRAPH_CREATED);
    enable(CUPTI_CBID_RESOURCE_GRAPH_CLONED);
    enable(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED);
    if (graphs_are_traced_by_node()) {
        enable(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
        enable(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
    }
}

static uint32_t id_by(CuptiResult (*get_id)(void *, uint32_t *), void *handle)
{
    uint32_t id = 0;
    return get_id && handle && get_id(handle, &id) == CUPTI_SUCCESS ? id : 0;
}

static uint64_t node_id(void *node)
{
    uint64_t id = 0;
    return node && cupti.GetGraphNodeId(node, &id) == CUPTI_SUCCESS ? id : 0;
}

/* Only the members that belong to an event are read: the others need not be set. */
void graphs_on_callback(uint32_t id, const CuptiResourceData *resource)
{
    const CuptiGraphData *data = resource->resourceDescriptor;
    uint64_t now = data ? source_begin() : 0;
    if (!now)
        return;
    CudaGraphEventRecord ids = {0};
    CudaGraphEvent event = CUDA_GRAPH_CREATED;
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED || id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
        event = CUDA_GRAPH_NODE_CREATED;
        ids.node = node_id(data->node);
        if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
            ids.original_node = node_id(data->originalNode);
    } else {
        ids.graph = id_by(cupti.GetGraphId, data->graph);
    }
    if (id == CUPTI_CBID_RESOURCE_GRAPH_CLONED) {
        event = CUDA_GRAPH_CLONED;
        ids.original_graph = id_by(cupti.GetGraphId, data->originalGraph);
    } else if (id == CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED) {
        event = CUDA_GRAPH_INSTANTIATED;
        ids.executable = id_by(cupti.GetGraphExecId, data->graphExec);
        sources[ids.executable % REMEMBERED_GRAPHS] = (uint64_t)ids.executable << 32 | ids.graph;
    }
    SOURCE_WRITE(CudaGraphEventRecord, API_CUDA, CUDA_RECORD_GRAPH_EVENT, event, now, ids.node,
                 ids.original_node, ids.graph, ids.original_graph, ids.executable);
}
