apiVersion: v2
name: book-outbound
description: Lock-free outbound service for a book warehouse
version: 0.3.0
appVersion: 0.3.0
annotations:
  # Of the stored data. The workers are named after it.
  format: '3'
