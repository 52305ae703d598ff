// Command load opens many streams to a server, one for each rank and each on its own connection,
// and prints how many batches each got. It reads no payload, so that the server is what is measured.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/tokenfeed/tokenfeed/proto/tokenfeed/v1"
)

// window is the Python client's.
const window = 4 << 20

func main() {
	address := flag.String("server", "", "HOST:PORT on this host")
	dataset := flag.String("dataset", "", "the dataset's name")
	options := flag.String("options", "{}", "the dataset's options, as JSON")
	batchSize := flag.Int("batch-size", 32, "rows in a batch")
	streams := flag.Int("streams", 1, "streams, which is also the world size")
	warmUp := flag.Duration("warm-up", time.Second, "time before counting, once every stream has a batch")
	duration := flag.Duration("duration", time.Second, "time to count for")
	flag.Parse()

	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+os.Getenv("TOKENFEED_TOKEN"))
	counts := make([]atomic.Int64, *streams)
	var started sync.WaitGroup
	started.Add(*streams)
	for rank := range counts {
		request := &pb.StreamRequest{
			Selection:    &pb.Selection{Dataset: *dataset, OptionsJson: *options},
			ScheduleJson: fmt.Sprintf(`{"batch_size": %d, "shuffle": true, "epochs": null, "rank": %d, "world_size": %d}`, *batchSize, rank, *streams),
		}
		go func() { log.Fatal(read(ctx, *address, request, &counts[rank], sync.OnceFunc(started.Done))) }()
	}
	started.Wait()
	time.Sleep(*warmUp)
	rates, start := make([]float64, *streams), time.Now()
	for rank := range counts {
		counts[rank].Store(0)
	}
	time.Sleep(*duration)
	seconds := time.Since(start).Seconds()
	for rank := range counts {
		rates[rank] = float64(counts[rank].Load()) / seconds
	}
	if err := json.NewEncoder(os.Stdout).Encode(rates); err != nil {
		log.Fatal(err)
	}
}

// read counts an endless stream's batches, and checks that it skips and repeats none.
func read(ctx context.Context, address string, request *pb.StreamRequest, count *atomic.Int64, started func()) error {
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	defer connection.Close()
	client := pb.NewLoaderServiceClient(connection)
	description, err := client.Describe(ctx, &pb.DescribeRequest{Selection: request.GetSelection(), Run: &pb.RunRequest{ScheduleJson: request.GetScheduleJson(), Steps: 1}})
	if err != nil {
		return err
	}
	run := description.GetRun()
	step := run.GetCursor().GetEpoch()*run.GetEpochRows() + run.GetCursor().GetPosition()
	stream, err := client.Stream(ctx, request, grpc.ForceCodecV2(skippingCodec{}))
	if err != nil {
		return err
	}
	for position := int64(0); ; started() {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, batch := range response.GetBatches() {
			if position += step; position != batch.GetNextEpoch()*run.GetEpochRows()+batch.GetNextPosition() {
				return fmt.Errorf("a batch ends at epoch %d, position %d, and not %d rows into the run", batch.GetNextEpoch(), batch.GetNextPosition(), position)
			}
		}
		count.Add(int64(len(response.GetBatches())))
	}
}

// skippingCodec parses what follows the payload, which is a response's first field.
type skippingCodec struct{}

func (skippingCodec) Name() string { return grpcproto.Name }

func (skippingCodec) Marshal(message any) (mem.BufferSlice, error) {
	data, err := proto.Marshal(message.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

func (skippingCodec) Unmarshal(data mem.BufferSlice, into any) error {
	var head [11]byte
	data.CopyTo(head[:])
	size, width := protowire.ConsumeVarint(head[1:])
	reader := data.Reader()
	defer reader.Close()
	if _, err := reader.Discard(1 + width + int(size)); err != nil {
		return err
	}
	rest := make([]byte, reader.Remaining())
	if _, err := io.ReadFull(reader, rest); err != nil {
		return err
	}
	return proto.Unmarshal(rest, into.(proto.Message))
}
