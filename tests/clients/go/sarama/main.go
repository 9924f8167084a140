// The commands of ../../test_programs.py, in sarama.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/IBM/sarama"
)

func main() {
	brokers, args := strings.Split(os.Args[1], ","), os.Args[3:]
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	switch os.Args[2] {
	case "produce":
		produce(brokers, config, args[0], args[1], args[2:])
	case "consume":
		consume(brokers, config, args[0], args[1])
	case "copy":
		copyOne(brokers, config, args[0], args[1], args[2])
	}
}

func produce(brokers []string, config *sarama.Config, topic, codec string, values []string) {
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := must(sarama.NewSyncProducer(brokers, config))
	var messages []*sarama.ProducerMessage
	for _, value := range values {
		text := sarama.StringEncoder(value)
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: text, Value: text})
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

func consume(brokers []string, config *sarama.Config, topic, group string) {
	running, stop := context.WithCancel(context.Background())
	go func() {
		must(io.ReadAll(os.Stdin))
		stop()
	}()
	runMember(running, brokers, config, topic, group, func(session sarama.ConsumerGroupSession, message *sarama.ConsumerMessage) {
		session.MarkMessage(message, "")
		fmt.Println(string(message.Value))
	})
}

func copyOne(brokers []string, config *sarama.Config, source, target, group string) {
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Transaction.ID = group
	config.Net.MaxOpenRequests = 1
	producer := must(sarama.NewSyncProducer(brokers, config))
	running, stop := context.WithCancel(context.Background())
	runMember(running, brokers, config, source, group, func(_ sarama.ConsumerGroupSession, message *sarama.ConsumerMessage) {
		for _, end := range []func() error{producer.AbortTxn, producer.CommitTxn} {
			check(producer.BeginTxn())
			_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: target, Value: sarama.ByteEncoder(message.Value)})
			check(err)
			check(producer.AddMessageToTxn(message, group, nil))
			check(end())
		}
		stop()
	})
	check(producer.Close())
}

func runMember(running context.Context, brokers []string, config *sarama.Config, topic, group string, handle handler) {
	member := must(sarama.NewConsumerGroup(brokers, group, config))
	for running.Err() == nil { // Each rebalance ends a call.
		check(member.Consume(running, []string{topic}, handle))
	}
	check(member.Close())
}

type handler func(sarama.ConsumerGroupSession, *sarama.ConsumerMessage)

func (handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (handle handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		handle(session, message)
	}
	return nil
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
